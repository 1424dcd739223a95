/*
 * If nothing has changed, each of a function's samples fell on one side or the other by the toss
 * of a coin, weighted by how closely that side was sampled. A likelihood-ratio test asks how many
 * standard deviations the real split lies from that. A profile has hundreds of functions and some
 * will always be unlucky, so the threshold rises with their number (Bonferroni's correction), and
 * FALSE_ALARMS bounds the chance that a whole comparison flags anything by luck.
 *
 * When the sides' totals agree, as they do for a program that is always busy, the question is
 * only how each total was shared out. That test is sharper, and is used then.
 *
 * Two runs also differ in ways that no number of samples averages out, such as caches and clock
 * speed. That is what the two minimum sizes of a change are for.
 *
 * The flame graph's script repeats comparison_judge(), for the frames that it makes on demand.
 */
#include "profile/comparison.h"

#include <math.h>

#include "base/text.h"
#include "profile/merge.h"
#include "profile/rebuilds.h"

#define FALSE_ALARMS 0.01
/* No split of fewer samples is rare enough to be flagged, so these do not raise the threshold. */
#define MIN_SAMPLES 8
#define SAME_TOTAL 0.01 /* as a fraction */

static const char *const normalization_names[] = {
	[NORMALIZE_TIME] = "time",
	[NORMALIZE_TOTAL] = "total",
	[NORMALIZE_NONE] = "none",
};

static const char *const verdict_names[] = {
	[VERDICT_NOISE] = "noise",
	[VERDICT_GREW] = "grew",
	[VERDICT_SHRANK] = "shrank",
};

const char *verdict_name(enum verdict verdict)
{
	return verdict_names[verdict];
}

const char *normalization_name(enum normalization normalization)
{
	return normalization_names[normalization];
}

int normalization_parse(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(normalization_names); i++)
		if (text_equal(normalization_names[i], name))
			return (int)i;
	return -ENOENT;
}

static double surprise(double seen, double expected)
{
	return seen > 0 ? 2 * seen * log(seen / expected) : 0;
}

double split_deviations(const struct amount amounts[2], double chance_of_after)
{
	double count = (double)amounts[BEFORE].samples + (double)amounts[AFTER].samples;
	double expected = count * chance_of_after;
	double excess = (double)amounts[AFTER].samples - expected;

	if (!(fabs(excess) > 0.5))
		return 0;

	/* Half a sample towards the expectation makes small counts behave. */
	double seen = expected + excess - copysign(0.5, excess);

	return sqrt(surprise(seen, expected) + surprise(count - seen, count - expected));
}

static double deviations(const struct comparison *comparison, const struct amount amounts[2])
{
	const struct amount *totals = comparison->totals;
	double plain = split_deviations(amounts, comparison->chance_of_after);
	double share = ((double)amounts[BEFORE].samples + (double)amounts[AFTER].samples) /
		       ((double)totals[BEFORE].samples + (double)totals[AFTER].samples);

	/* Of a given total, a large share has less room to vary. */
	return plain > 0 && comparison->compares_shares ? plain / sqrt(1 - share) : plain;
}

void comparison_judge(const struct comparison *comparison, struct change *change)
{
	double whole = fmax(comparison->scale * (double)comparison->totals[BEFORE].value,
			    (double)comparison->totals[AFTER].value);

	change->before = comparison->scale * (double)change->amounts[BEFORE].value;
	change->after = (double)change->amounts[AFTER].value;

	double size = fabs(change->after - change->before);

	if (size >= COMPARISON_MIN_CHANGE * change->before &&
	    size >= COMPARISON_MIN_SHARE * whole &&
	    deviations(comparison, change->amounts) >= comparison->threshold)
		change->verdict = change->after > change->before ? VERDICT_GREW : VERDICT_SHRANK;
	else
		change->verdict = VERDICT_NOISE;
}

const struct change *comparison_row_change(const struct comparison_row *row)
{
	return !row->self.verdict && row->total.verdict ? &row->total : &row->self;
}

double change_ratio(const struct change *change)
{
	if (change->before > 0)
		return change->after / change->before - 1;
	return change->after > 0 ? INFINITY : 0;
}

bool change_exceeds(const struct change *change, double limit)
{
	return change->verdict == VERDICT_GREW && change_ratio(change) > limit;
}

static int join_sides(struct comparison *comparison, const struct profile *const sides[2])
{
	CLEANUP(rebuilds_release) struct rebuilds rebuilds = { 0 };

	if (rebuilds_find(&rebuilds, sides) < 0)
		return -ENOMEM;
	for (enum side side = BEFORE; side <= AFTER; side++) {
		int error = profile_merge(&comparison->profile, sides[side],
					  &(struct merge_options){ .sliced = true,
								   .slice_key = side,
								   .rename = rebuilds_rename,
								   .context = &rebuilds });

		if (error)
			return error;
	}

	size_t count_type = profile_count_type(comparison->profile);

	for (size_t i = 0; i < profile_sample_count(comparison->profile); i++) {
		struct profile_sample sample = profile_sample(comparison->profile, i);

		comparison->totals[sample.stored.slice].value += sample.value;
		comparison->totals[sample.stored.slice].samples += sample.values[count_type];
	}
	return 0;
}

static double scale_of(const struct comparison *comparison)
{
	const struct slice *sides = comparison->profile->slices.items;
	const struct amount *totals = comparison->totals;

	if (comparison->normalization == NORMALIZE_TIME)
		return (double)sides[AFTER].duration / (double)MAX(sides[BEFORE].duration, 1);
	if (comparison->normalization == NORMALIZE_TOTAL)
		return (double)totals[AFTER].value / (double)MAX(totals[BEFORE].value, 1);
	return 1;
}

static double growth_of(const struct comparison *comparison)
{
	const struct amount *totals = comparison->totals;

	return (double)totals[AFTER].value / (comparison->scale * (double)totals[BEFORE].value);
}

/* How many samples AFTER would have for each of BEFORE, had nothing changed. */
static double odds_of_after(const struct comparison *comparison,
			    const struct profile *const sides[2])
{
	const struct amount *totals = comparison->totals;
	double odds =
		(double)MAX(totals[AFTER].samples, 1) / (double)MAX(totals[BEFORE].samples, 1);

	if (comparison->compares_shares)
		return odds;
	if (totals[BEFORE].value && totals[AFTER].value)
		return odds / growth_of(comparison);
	/* Of a side without samples, only the period tells how closely it was sampled. */
	if (sides[BEFORE]->period && sides[AFTER]->period)
		return comparison->scale * (double)sides[BEFORE]->period /
		       (double)sides[AFTER]->period;
	return comparison->scale;
}

static int pair_rows(struct comparison *comparison)
{
	const struct breakdown *breakdown = &comparison->breakdown;

	for (size_t i = 0; i < breakdown->subjects.count; i++)
		if (array_push(&comparison->rows,
			       (struct comparison_row){ &breakdown->subjects.items[i] }) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < breakdown->rows.count; i++) {
		const struct breakdown_row *row = &breakdown->rows.items[i];

		comparison->rows.items[row->subject].self.amounts[row->slice] = row->self;
		comparison->rows.items[row->subject].total.amounts[row->slice] = row->total;
	}
	return 0;
}

static int64_t samples_of(const struct change *change)
{
	return change->amounts[BEFORE].samples + change->amounts[AFTER].samples;
}

static double threshold_of(const struct comparison *comparison)
{
	double all = (double)comparison->totals[BEFORE].samples +
		     (double)comparison->totals[AFTER].samples;
	size_t tests =
		!comparison->compares_shares; /* the whole, which stands for main() and the like */
	int hundredths = 0;

	for (size_t i = 0; i < comparison->rows.count; i++) {
		int64_t self = samples_of(&comparison->rows.items[i].self);
		int64_t total = samples_of(&comparison->rows.items[i].total);

		tests += self >= MIN_SAMPLES;
		tests += total - self >= MIN_SAMPLES && (double)total < (1 - SAME_TOTAL) * all;
	}
	while (erfc(hundredths / 100.0 / M_SQRT2) * (double)MAX(tests, 1) > FALSE_ALARMS)
		hundredths++;
	return hundredths / 100.0;
}

static int group_of(const struct comparison_row *row)
{
	if (row->self.verdict)
		return 0;
	return row->total.verdict ? 1 : 2;
}

static double signed_weight(const struct comparison *comparison,
			    const struct profile_sample *sample)
{
	return (double)sample->value * (sample->stored.slice == AFTER ? 1 : -comparison->scale);
}

/* The changed rows of a sample, from its leaf. Rows are still in the order of their subjects. */
static int changed_path(const struct comparison *comparison, const struct profile_sample *sample,
			subject_numbers *path)
{
	int error = breakdown_path(&comparison->breakdown, sample, path);
	size_t kept = 0;

	for (size_t i = 0; i < path->count; i++)
		if (comparison_row_change(&comparison->rows.items[path->items[i]])->verdict)
			path->items[kept++] = path->items[i];
	path->count = kept;
	return error;
}

/*
 * Every caller of a function that grew has grown by as much, up to main(). So a sample weighs most
 * with the changed row that is nearest to its leaf. Where what is nearest to a row has shrunk on
 * the whole, that says nothing of where its callers grew; and the other way round.
 */
static int weigh_nearness(struct comparison *comparison)
{
	size_t samples = profile_sample_count(comparison->profile);
	CLEANUP(freep) size_t *latest_sample = calloc(comparison->rows.count + 1, sizeof(size_t));
	CLEANUP(freep) double *growth = calloc(comparison->rows.count + 1, sizeof(*growth));
	subject_numbers path = { 0 };
	int error = latest_sample && growth ? 0 : -ENOMEM;

	for (size_t i = 0; !error && i < samples; i++) {
		struct profile_sample sample = profile_sample(comparison->profile, i);

		error = changed_path(comparison, &sample, &path);
		if (path.count)
			growth[path.items[0]] += signed_weight(comparison, &sample);
	}
	for (size_t i = 0; !error && i < samples; i++) {
		struct profile_sample sample = profile_sample(comparison->profile, i);
		double weight = signed_weight(comparison, &sample);

		error = changed_path(comparison, &sample, &path);
		for (size_t j = 0; j < path.count; j++) {
			struct comparison_row *row = &comparison->rows.items[path.items[j]];

			if ((row->total.verdict == VERDICT_GREW) != (growth[path.items[0]] > 0) ||
			    latest_sample[path.items[j]] == i + 1)
				continue;
			latest_sample[path.items[j]] = i + 1;
			row->nearness += weight;
			weight /= 2;
		}
	}
	free(path.items);
	return error;
}

static double size_of(const struct comparison_row *row)
{
	if (row->self.verdict || !row->total.verdict)
		return fabs(row->self.after - row->self.before);
	return row->total.verdict == VERDICT_GREW ? row->nearness : -row->nearness;
}

static int compare_rows(const void *left, const void *right)
{
	const struct comparison_row *a = left, *b = right;

	return COMPARE(group_of(a), group_of(b)) ?:
	       COMPARE(comparison_row_change(a)->verdict, comparison_row_change(b)->verdict) ?:
	       COMPARE(size_of(b), size_of(a)) ?:
	       strcmp(a->subject->name, b->subject->name) ?: COMPARE(a->subject, b->subject);
}

int comparison_build(struct comparison *comparison, const struct profile *before,
		     const struct profile *after, enum normalization normalization,
		     const struct breakdown_options *options)
{
	struct breakdown_options by_side = *options;
	const struct profile *sides[] = { [BEFORE] = before, [AFTER] = after };
	int error = join_sides(comparison, sides);

	by_side.sliced = true;
	if (!error)
		error = breakdown_build(&comparison->breakdown, comparison->profile, &by_side);
	if (!error)
		error = pair_rows(comparison);
	if (error)
		return error;
	comparison->normalization = normalization;
	comparison->scale = scale_of(comparison);
	comparison->compares_shares = fabs(growth_of(comparison) - 1) < SAME_TOTAL;
	comparison->chance_of_after = 1 - 1 / (1 + odds_of_after(comparison, sides));
	comparison->threshold = threshold_of(comparison);
	for (size_t i = 0; i < comparison->rows.count; i++) {
		comparison_judge(comparison, &comparison->rows.items[i].self);
		comparison_judge(comparison, &comparison->rows.items[i].total);
	}
	error = weigh_nearness(comparison);
	if (!error && comparison->rows.count)
		qsort(comparison->rows.items, comparison->rows.count, sizeof(struct comparison_row),
		      compare_rows);
	return error;
}

void comparison_release(struct comparison *comparison)
{
	profile_free(comparison->profile);
	breakdown_release(&comparison->breakdown);
	free(comparison->rows.items);
	*comparison = (struct comparison){ 0 };
}
