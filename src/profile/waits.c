#include "profile/waits.h"

#include "base/text.h"

/* The values of a sample, in a profile that has waits. */
enum {
	SAMPLES,
	CPU,
	OFF_CPU,
	TYPES
};

static const struct profile_type types[TYPES] = {
	[SAMPLES] = { "samples", "count" },
	[CPU] = { "cpu", UNIT_NANOSECONDS },
	[OFF_CPU] = { TYPE_OFF_CPU, UNIT_NANOSECONDS },
};

static const struct {
	const char *name;
	const char *type;
} kinds[] = {
	[TIME_CPU] = { "cpu", "cpu" },
	[TIME_OFF_CPU] = { "off-cpu", TYPE_OFF_CPU },
	[TIME_WALL] = { "wall", TYPE_WALL },
};

int time_kind_parse(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_equal(kinds[i].name, name))
			return (int)i;
	return -ENOENT;
}

int profile_new_with_waits(uint64_t period, struct profile **ret)
{
	int error = profile_new(types, TYPES, ret);

	if (error)
		return error;
	(*ret)->main_type = CPU;
	(*ret)->period_type = (*ret)->types[CPU];
	(*ret)->period = period;
	return 0;
}

bool profile_has_waits(const struct profile *profile)
{
	for (int i = 0; i < TYPES; i++)
		if (profile_find_type(profile, types[i].name, types[i].unit) != i)
			return false;
	return profile->type_count == TYPES;
}

bool profile_offers(const struct profile *profile, enum time_kind kind)
{
	return kind == TIME_CPU || profile_has_waits(profile) ||
	       (text_equal(profile_measure(profile), kinds[kind].type) &&
		text_equal(profile_unit(profile), UNIT_NANOSECONDS));
}

static int store_text(struct profile *profile, const char *text)
{
	return profile_store_string(profile, text, strlen(text));
}

/* The number of the sample's labels with the state "running" among them. */
static int label_running(struct profile *profile, const struct profile_sample *sample)
{
	struct stored_label labels[PROFILE_MAX_LABELS];
	size_t count = MIN(sample->label_count, PROFILE_MAX_LABELS - 1);
	int key = store_text(profile, LABEL_STATE), text = store_text(profile, STATE_RUNNING);

	if (key < 0 || text < 0)
		return -ENOMEM;
	if (profile_label(profile, sample, LABEL_STATE))
		return (int)sample->stored.labels;
	memcpy(labels, sample->labels, count * sizeof(*labels));
	labels[count] = (struct stored_label){ key, text };
	return profile_store_labels(profile, labels, count + 1);
}

static bool is_hidden(const struct profile *profile, const struct profile_sample *wait,
		      struct time_choice choice)
{
	return !choice.with_idle && profile_label(profile, wait, LABEL_IDLE);
}

int64_t profile_time_of(const struct profile *profile, const struct profile_sample *sample,
			struct time_choice choice)
{
	if (!sample->values[OFF_CPU] || choice.kind == TIME_CPU)
		return choice.kind == TIME_OFF_CPU ? 0 : sample->values[CPU];
	return is_hidden(profile, sample, choice) ? 0 : sample->values[OFF_CPU];
}

struct keeper {
	struct profile *profile;
	struct time_choice choice;
	uint64_t uncounted; /* time waited, short of a period, that no sample has counted yet */
};

static int keep_running(struct keeper *keeper, struct profile_sample sample)
{
	int labels = keeper->choice.kind == TIME_WALL ? label_running(keeper->profile, &sample)
						      : (int)sample.stored.labels;

	if (labels < 0)
		return labels;
	sample.stored.labels = labels;
	return profile_store_sample(keeper->profile, sample.stored, sample.values);
}

static int keep_wait(struct keeper *keeper, const struct profile_sample *sample)
{
	struct profile *profile = keeper->profile;
	uint64_t period = MAX(profile->period, 1);
	int64_t time = sample->values[OFF_CPU];

	if (is_hidden(profile, sample, keeper->choice)) {
		profile->idle_hidden += time;
		return 0;
	}
	keeper->uncounted += time;

	int64_t values[] = { (int64_t)(keeper->uncounted / period), time };

	keeper->uncounted %= period;
	return profile_store_sample(profile, sample->stored, values);
}

/* Stores the samples afresh. They are read from `old`, which lends the profile's other records. */
static int keep_samples(struct keeper *keeper, const struct profile *old)
{
	enum time_kind kind = keeper->choice.kind;
	int error = 0;

	for (size_t i = 0; !error && i < profile_sample_count(old); i++) {
		struct profile reader = *keeper->profile;

		reader.samples = old->samples;
		reader.values = old->values;
		reader.type_count = old->type_count;

		struct profile_sample sample = profile_sample(&reader, i);

		if (kind != TIME_CPU && sample.values[OFF_CPU])
			error = keep_wait(keeper, &sample);
		if (!error && kind != TIME_OFF_CPU &&
		    (sample.values[SAMPLES] || sample.values[CPU]))
			error = keep_running(keeper, sample);
	}
	return error;
}

/* A sum with a profile that has no waits has lost their values, but not their samples. */
static bool has_emptied_waits(const struct profile *profile)
{
	return profile->type_count == 2 &&
	       intern_find(&profile->strings, LABEL_STATE, strlen(LABEL_STATE)) >= 0 &&
	       profile_find_type(profile, types[CPU].name, types[CPU].unit) == CPU;
}

int profile_keep_time(struct profile *profile, struct time_choice choice)
{
	profile->time_kind = choice.kind;
	if (!profile_has_waits(profile) && !has_emptied_waits(profile))
		return 0;

	struct keeper keeper = { profile, choice, profile->period / 2 };
	struct profile old = *profile;
	int type = store_text(profile, kinds[choice.kind].type);

	if (type < 0)
		return type;
	profile->types[CPU].name = profile->period_type.name = type;
	profile->type_count = 2;
	profile->main_type = CPU;
	memset(&profile->samples, 0, sizeof(profile->samples));
	memset(&profile->values, 0, sizeof(profile->values));
	memset(profile->totals, 0, sizeof(profile->totals));

	int error = keep_samples(&keeper, &old);

	intern_release(&old.samples);
	free(old.values.items);
	return error;
}

static int copy_pool(struct intern *into, const struct intern *from)
{
	for (size_t i = 0; i < intern_count(from); i++)
		if (intern_add(into, intern_data(from, i), intern_size(from, i)) < 0)
			return -ENOMEM;
	return 0;
}

/* Unlike a merge, this keeps the slices and every record's number. */
static int copy_records(struct profile *into, const struct profile *from)
{
	int error = copy_pool(&into->strings, &from->strings) ?:
		    copy_pool(&into->mappings, &from->mappings) ?:
		    copy_pool(&into->functions, &from->functions) ?:
		    copy_pool(&into->locations, &from->locations) ?:
		    copy_pool(&into->stacks, &from->stacks) ?:
		    copy_pool(&into->label_sets, &from->label_sets) ?:
		    copy_pool(&into->samples, &from->samples) ?:
		    copy_pool(&into->slice_keys, &from->slice_keys);

	for (size_t i = 0; !error && i < from->values.count; i++)
		error = array_push(&into->values, from->values.items[i]);
	for (size_t i = 0; !error && i < from->slices.count; i++)
		error = array_push(&into->slices, from->slices.items[i]);
	return error;
}

int profile_copy_time(const struct profile *profile, struct time_choice choice,
		      struct profile **ret)
{
	CLEANUP(profile_freep) struct profile *copy = calloc(1, sizeof(*copy));

	if (!copy)
		return -ENOMEM;
	memcpy(copy, profile, offsetof(struct profile, strings)); /* all that is not a record */

	int error = copy_records(copy, profile) ?: profile_keep_time(copy, choice);

	if (!error)
		*ret = TAKE(copy);
	return error;
}
