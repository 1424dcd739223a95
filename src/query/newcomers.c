/*
 * A function is new after a rename, a split, a wrapper or a change of inlining, as well as when
 * work was added. Take the functions that only one side has out of each stack, and what is left is
 * a place, which both sides share. A newcomer is excused in either of two ways:
 *
 * - It succeeds a function that has gone from under the same caller, and did not outgrow that.
 * - The rest of its places lost about as much as the newcomers there have.
 */
#include "query/newcomers.h"

#include <math.h>

struct place {
	struct amount before;
	struct amount stayed; /* after, in stacks without a newcomer */
	struct amount came;   /* after, in the others */
};

struct part {
	const struct comparison_row *row;
	/* The rest is for one that is new or gone. */
	uint32_t caller; /* the nearest that both sides have, plus one, in its heaviest stack */
	int64_t heaviest;
	bool is_succeeded;
	struct place places; /* the sum of those that it is in */
};

struct census {
	const struct comparison *comparison;
	struct part *parts; /* by subject */
	struct intern place_keys;
	ARRAY(struct place) places;
	struct intern visits; /* pairs of a newcomer and a place */
	subject_numbers path;
	subject_numbers shared;
};

static void census_release(struct census *census)
{
	free(census->parts);
	intern_release(&census->place_keys);
	free(census->places.items);
	intern_release(&census->visits);
	free(census->path.items);
	free(census->shared.items);
}

static bool is_absent(const struct part *part, enum side side)
{
	return !part->row->total.amounts[side].value;
}

static bool is_flagged_newcomer(const struct part *part)
{
	return is_absent(part, BEFORE) && comparison_row_change(part->row)->verdict;
}

/* The number of the place whose functions are in `shared`. */
static int find_place(struct census *census)
{
	int number = intern_add(&census->place_keys, census->shared.items,
				census->shared.count * sizeof(uint32_t));

	if ((size_t)number == census->places.count &&
	    array_push(&census->places, (struct place){ 0 }) < 0)
		return -ENOMEM;
	return number;
}

static int note_visits(struct census *census, uint32_t place)
{
	for (size_t i = 0; i < census->path.count; i++) {
		uint32_t visit[] = { census->path.items[i], place };

		if (is_flagged_newcomer(&census->parts[visit[0]]) &&
		    intern_add(&census->visits, visit, sizeof(visit)) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int count_sample(struct census *census, const struct profile_sample *sample,
			size_t count_type)
{
	subject_numbers *shared = &census->shared;
	bool has_newcomer = false;

	shared->count = 0;
	if (breakdown_path(&census->comparison->breakdown, sample, &census->path) < 0 ||
	    array_reserve(shared, census->path.count + 1) < 0)
		return -ENOMEM;
	for (size_t i = census->path.count; i--;) {
		struct part *part = &census->parts[census->path.items[i]];

		has_newcomer |= is_absent(part, BEFORE);
		if (!is_absent(part, BEFORE) && !is_absent(part, AFTER)) {
			shared->items[shared->count++] = census->path.items[i];
		} else if (sample->value > part->heaviest) {
			part->heaviest = sample->value;
			part->caller = shared->count ? shared->items[shared->count - 1] + 1 : 0;
		}
	}

	int number = find_place(census);

	if (number < 0)
		return number;

	struct place *place = &census->places.items[number];

	amount_add(sample->stored.slice == BEFORE ? &place->before
		   : has_newcomer		  ? &place->came
						  : &place->stayed,
		   (struct amount){ sample->value, sample->values[count_type] });
	return note_visits(census, number);
}

static struct part *part_of(const struct census *census, const struct comparison_row *row)
{
	return &census->parts[row->subject - census->comparison->breakdown.subjects.items];
}

static int take_census(struct census *census)
{
	const struct comparison *comparison = census->comparison;
	size_t count_type = profile_count_type(comparison->profile);

	for (size_t i = 0; i < comparison->rows.count; i++)
		part_of(census, &comparison->rows.items[i])->row = &comparison->rows.items[i];
	for (size_t i = 0; i < profile_sample_count(comparison->profile); i++) {
		struct profile_sample sample = profile_sample(comparison->profile, i);

		if (count_sample(census, &sample, count_type) < 0)
			return -ENOMEM;
	}
	for (size_t i = 0; i < intern_count(&census->visits); i++) {
		const uint32_t *visit = intern_data(&census->visits, i);
		const struct place *place = &census->places.items[visit[1]];
		struct place *sum = &census->parts[visit[0]].places;

		amount_add(&sum->before, place->before);
		amount_add(&sum->stayed, place->stayed);
		amount_add(&sum->came, place->came);
	}
	return 0;
}

/* Of those that have gone from under its caller, the nearest in size. Each has one successor. */
static bool succeeds_within(struct census *census, const struct part *newcomer, double limit)
{
	const struct change *total = &newcomer->row->total;
	struct part *nearest = NULL;

	for (struct part *part = census->parts;
	     part < census->parts + census->comparison->rows.count; part++)
		if (is_absent(part, AFTER) && !part->is_succeeded &&
		    part->caller == newcomer->caller &&
		    (!nearest || fabs(part->row->total.before - total->after) <
					 fabs(nearest->row->total.before - total->after)))
			nearest = part;
	if (!nearest || !nearest->row->total.verdict)
		return false;

	struct change change = { { nearest->row->total.amounts[BEFORE], total->amounts[AFTER] } };

	comparison_judge(census->comparison, &change);
	nearest->is_succeeded = !change_exceeds(&change, limit);
	return nearest->is_succeeded;
}

static bool takes_over_within(const struct comparison *comparison, const struct part *newcomer,
			      double limit)
{
	const struct place *places = &newcomer->places;
	double before = (double)places->before.value;
	double lost = fmax(before - (double)places->stayed.value / comparison->scale, 0);
	struct change change = { { { llround(lost), llround((double)places->before.samples * lost /
							    fmax(before, 1)) },
				   places->came } };

	comparison_judge(comparison, &change);

	double added = change.after - change.before;

	return change.verdict != VERDICT_GREW ||
	       added <= limit * (newcomer->row->total.after - added);
}

bool *newcomers_excuse(const struct comparison *comparison, double limit)
{
	CLEANUP(census_release)
	struct census census = { comparison,
				 calloc(comparison->rows.count + 1, sizeof(struct part)) };
	CLEANUP(freep) bool *excused = calloc(comparison->rows.count + 1, sizeof(*excused));

	if (!census.parts || !excused || take_census(&census) < 0)
		return NULL;
	for (size_t i = 0; i < comparison->rows.count; i++) {
		const struct part *part = part_of(&census, &comparison->rows.items[i]);

		excused[i] =
			is_flagged_newcomer(part) && (succeeds_within(&census, part, limit) ||
						      takes_over_within(comparison, part, limit));
	}
	return TAKE(excused);
}
