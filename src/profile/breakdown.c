/*
 * Each location, or each label set, is turned into subjects once. A pass over the samples then
 * only adds to rows. Equal strings of a profile have equal addresses, so a subject is looked up by
 * its bytes.
 */
#include "profile/breakdown.h"

#include "base/text.h"
#include "profile/waiting_code.h"

static const char *const by_names[] = {
	[BY_FUNCTION] = "function", [BY_LINE] = "line",	      [BY_ADDRESS] = "address",
	[BY_MODULE] = "module",	    [BY_PROCESS] = "process", [BY_THREAD] = "thread",
	[BY_CPU] = "cpu",	    [BY_SERVICE] = "service",
};

static const char unknown[] = UNKNOWN_SUBJECT;
static const struct subject blank = { "", "", "", "", "", 0, -1 };

/* What is known of a subject while rows are made. */
struct progress {
	int64_t hottest; /* the self value of the location that describes it */
	size_t row;	 /* its latest row, plus one */
	size_t sample;	 /* the latest sample to be added to its total, plus one */
};

struct builder {
	struct breakdown *breakdown;
	const struct profile *profile;
	const struct breakdown_options *options;
	const char **modules;
	struct intern identities;
	ARRAY(struct progress) progress;
};

const char *breakdown_key(const struct breakdown_options *options)
{
	return options->by == BY_LABEL ? options->label : by_names[options->by];
}

void breakdown_set_key(struct breakdown_options *options, const char *key)
{
	options->label = key;
	options->by = BY_FUNCTION;
	while (options->by < BY_LABEL && !text_equal(by_names[options->by], key))
		options->by++;
}

const char *module_or_several(const char *a, const char *b)
{
	if (!a || !*a)
		return b;
	return a == b || !*b ? a : "(several)";
}

static void builder_release(struct builder *builder)
{
	free(builder->modules);
	intern_release(&builder->identities);
	free(builder->progress.items);
}

/* The fields that tell one subject from another. The rest only describe it. */
static struct subject identity_of(struct subject subject, enum breakdown_by by)
{
	if (by == BY_FUNCTION)
		subject.module = NULL;
	if (by == BY_LABEL)
		subject.process = NULL;
	if (by == BY_ADDRESS) {
		subject.name = subject.file = NULL;
		subject.number = 0;
	}
	return subject;
}

/* Appends the subject's number to the members. `heat` decides who describes it. */
static int add_subject(struct builder *builder, const struct subject *subject, int64_t heat)
{
	struct subject identity = identity_of(*subject, builder->options->by);
	int number = intern_add(&builder->identities, &identity, sizeof(identity));
	struct breakdown *breakdown = builder->breakdown;

	if (number < 0 || array_push(&builder->breakdown->members, number) < 0)
		return -ENOMEM;
	if ((size_t)number == breakdown->subjects.count) {
		if (array_push(&builder->progress, (struct progress){ .hottest = heat }) < 0)
			return -ENOMEM;
		return array_push(&breakdown->subjects, *subject);
	}

	struct subject *known = &breakdown->subjects.items[number];

	if (builder->options->by == BY_FUNCTION) {
		known->module = module_or_several(known->module, subject->module);
	} else if (heat > builder->progress.items[number].hottest) {
		builder->progress.items[number].hottest = heat;
		*known = *subject;
	}
	return 0;
}

static struct subject describe_line(const struct builder *builder,
				    const struct stored_location *location, size_t index)
{
	const struct profile *profile = builder->profile;
	const struct breakdown_options *options = builder->options;
	struct stored_line line = location->lines[index];
	struct subject subject = blank;

	subject.module = builder->modules[location->mapping];
	if (options->by == BY_MODULE) {
		subject.name = *subject.module ? subject.module : unknown;
		return subject;
	}
	subject.name = profile_line_name(profile, line);
	if (options->by == BY_FUNCTION)
		return subject;
	subject.file = profile_string(profile, profile_function(profile, line.function)->file);
	subject.number = line.line ? (int64_t)line.line : -1;
	if (options->by == BY_ADDRESS) {
		subject.address = location->address & -MAX(options->bucket_size, 1);
		subject.build_id = profile_string(
			profile, profile_mapping(profile, location->mapping)->build_id);
	}
	return subject;
}

/* How many of the location's lines, from the innermost, are subjects. */
static size_t lines_wanted(const struct builder *builder, const struct stored_location *location)
{
	const struct filter *filter = builder->options->filter;
	enum breakdown_by by = builder->options->by;

	if (by == BY_FUNCTION)
		return location->line_count;
	if (location->kind == FRAME_MARKER ||
	    (by != BY_MODULE && filter &&
	     !filter_covers(filter, builder->profile, location->mapping)))
		return 0;
	return by == BY_LINE ? location->line_count : 1;
}

static int index_locations(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	size_t count = intern_count(&profile->locations);
	CLEANUP(freep) int64_t *heat = calloc(count + 1, sizeof(*heat));

	builder->modules = profile_modules(profile);
	if (!heat || !builder->modules)
		return -ENOMEM;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (sample.depth)
			heat[sample.locations[0]] += sample.value;
	}
	for (size_t i = 0; i < count; i++) {
		const struct stored_location *location = profile_location(profile, i);
		size_t wanted = lines_wanted(builder, location);

		if (array_push(&builder->breakdown->starts, builder->breakdown->members.count) < 0)
			return -ENOMEM;
		for (size_t j = 0; j < wanted; j++) {
			struct subject subject = describe_line(builder, location, j);

			if (add_subject(builder, &subject, heat[i]) < 0)
				return -ENOMEM;
		}
	}
	return array_push(&builder->breakdown->starts, builder->breakdown->members.count);
}

static int64_t label_number(const struct profile *profile, const struct profile_sample *sample,
			    const char *key)
{
	const struct stored_label *label = profile_label(profile, sample, key);

	return label && !label->text ? label->number : -1;
}

static struct subject describe_label(const struct profile *profile,
				     const struct profile_sample *sample, const char *key)
{
	const struct stored_label *label = profile_label(profile, sample, key);
	struct subject subject = blank;

	if (!label)
		subject.name = unknown;
	else if (label->text)
		subject.name = profile_string(profile, label->text);
	else
		subject.number = label->number;
	subject.process = profile_label_text(profile, sample, LABEL_PROCESS) ?: unknown;
	return subject;
}

static struct subject describe_labels(const struct profile *profile,
				      const struct profile_sample *sample, enum breakdown_by by)
{
	const char *process = profile_label_text(profile, sample, LABEL_PROCESS);
	struct subject subject = blank;
	const char *name = process;

	if (by == BY_SERVICE)
		name = profile_service(profile, sample);
	if (by == BY_CPU) {
		subject.number = label_number(profile, sample, LABEL_CPU);
		return subject;
	}
	if (by == BY_THREAD) {
		name = profile_label_text(profile, sample, LABEL_THREAD);
		subject.process = process ? process : unknown;
		subject.number = label_number(profile, sample, LABEL_TID);
	}
	subject.name = name ? name : unknown;
	return subject;
}

static int index_label_sets(struct builder *builder)
{
	const struct breakdown_options *options = builder->options;
	const struct intern *sets = &builder->profile->label_sets;
	CLEANUP(freep) int64_t *heat = calloc(intern_count(sets) + 1, sizeof(*heat));

	if (!heat)
		return -ENOMEM;
	for (size_t i = 0; i < profile_sample_count(builder->profile); i++) {
		struct profile_sample sample = profile_sample(builder->profile, i);

		heat[sample.stored.labels] += sample.value;
	}
	for (size_t i = 0; i < intern_count(sets); i++) {
		struct profile_sample sample = {
			.labels = intern_data(sets, i),
			.label_count = intern_size(sets, i) / sizeof(struct stored_label),
		};
		struct subject subject =
			options->by == BY_LABEL
				? describe_label(builder->profile, &sample, options->label)
				: describe_labels(builder->profile, &sample, options->by);

		if (array_push(&builder->breakdown->starts, i) < 0 ||
		    add_subject(builder, &subject, heat[i]) < 0)
			return -ENOMEM;
	}
	return array_push(&builder->breakdown->starts, builder->breakdown->members.count);
}

/* Samples come slice by slice, so a subject's row is either its latest or a new one. */
static struct breakdown_row *row_for(struct builder *builder, uint32_t subject, uint32_t slice)
{
	struct progress *progress = &builder->progress.items[subject];
	struct breakdown *breakdown = builder->breakdown;

	if (!progress->row || breakdown->rows.items[progress->row - 1].slice != slice) {
		if (array_push(&breakdown->rows, (struct breakdown_row){ subject, slice }) < 0)
			return NULL;
		progress->row = breakdown->rows.count;
	}
	return &breakdown->rows.items[progress->row - 1];
}

static int count_sample(struct builder *builder, size_t number, size_t count_type)
{
	struct profile_sample sample = profile_sample(builder->profile, number);
	struct amount amount = { sample.value, sample.values[count_type] };
	uint32_t slice = builder->options->sliced ? sample.stored.slice : 0;
	bool by_label = breakdown_by_label(builder->options->by);
	const uint32_t *sources = by_label ? &sample.stored.labels : sample.locations;
	size_t depth = by_label ? 1 : sample.depth;
	struct stack_position own = by_label ? (struct stack_position){ 0 }
					     : own_time_position(builder->profile, &sample);

	for (size_t i = 0; amount.value && i < depth; i++) {
		const size_t *start = &builder->breakdown->starts.items[sources[i]];

		for (size_t j = start[0]; j < start[1]; j++) {
			uint32_t subject = builder->breakdown->members.items[j];
			bool is_own =
				i == own.location && j == MIN(start[0] + own.line, start[1] - 1);
			bool is_new = builder->progress.items[subject].sample != number + 1;

			if (!is_own && !is_new)
				continue;
			builder->progress.items[subject].sample = number + 1;

			struct breakdown_row *row = row_for(builder, subject, slice);

			if (!row)
				return -ENOMEM;
			if (is_new)
				amount_add(&row->total, amount);
			if (is_own)
				amount_add(&row->self, amount);
		}
	}
	return 0;
}

static int compare_slices(const void *a, const void *b, void *profile)
{
	return COMPARE(profile_sample(profile, *(const uint32_t *)a).stored.slice,
		       profile_sample(profile, *(const uint32_t *)b).stored.slice);
}

static int count_samples(struct builder *builder)
{
	size_t count = profile_sample_count(builder->profile);
	size_t count_type = profile_count_type(builder->profile);
	CLEANUP(freep) uint32_t *order = calloc(count + 1, sizeof(*order));
	int error = order ? 0 : -ENOMEM;

	for (size_t i = 0; !error && i < count; i++)
		order[i] = i;
	if (!error && builder->options->sliced)
		qsort_r(order, count, sizeof(*order), compare_slices, (void *)builder->profile);
	for (size_t i = 0; !error && i < count; i++)
		error = count_sample(builder, order[i], count_type);
	return error;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct builder *builder = context;
	const struct slice *slices = builder->profile->slices.items;
	const struct breakdown_row *a = left, *b = right;
	const struct subject *about_a = &builder->breakdown->subjects.items[a->subject];
	const struct subject *about_b = &builder->breakdown->subjects.items[b->subject];

	if (a->slice != b->slice)
		return COMPARE(slices[a->slice].key, slices[b->slice].key);
	if (builder->options->by_total && a->total.value != b->total.value)
		return COMPARE(b->total.value, a->total.value);
	return COMPARE(b->self.value, a->self.value) ?: COMPARE(b->total.value, a->total.value) ?:
	       strcmp(about_a->name, about_b->name) ?: COMPARE(about_a->address, about_b->address) ?:
	       COMPARE(about_a->number, about_b->number) ?: COMPARE(a->subject, b->subject);
}

int breakdown_build(struct breakdown *breakdown, const struct profile *profile,
		    const struct breakdown_options *options)
{
	CLEANUP(builder_release) struct builder builder = { breakdown, profile, options };

	breakdown->by_label = breakdown_by_label(options->by);

	int error = breakdown->by_label ? index_label_sets(&builder) : index_locations(&builder);

	if (!error)
		error = count_samples(&builder);
	if (!error && breakdown->rows.count)
		qsort_r(breakdown->rows.items, breakdown->rows.count, sizeof(struct breakdown_row),
			compare_rows, &builder);
	return error;
}

int breakdown_path(const struct breakdown *breakdown, const struct profile_sample *sample,
		   subject_numbers *path)
{
	const uint32_t *sources = breakdown->by_label ? &sample->stored.labels : sample->locations;

	path->count = 0;
	for (size_t i = 0; i < (breakdown->by_label ? 1 : sample->depth); i++) {
		const size_t *start = &breakdown->starts.items[sources[i]];

		for (size_t j = start[0]; j < start[1]; j++)
			if (array_push(path, breakdown->members.items[j]) < 0)
				return -ENOMEM;
	}
	return 0;
}

void breakdown_release(struct breakdown *breakdown)
{
	free(breakdown->subjects.items);
	free(breakdown->rows.items);
	free(breakdown->members.items);
	free(breakdown->starts.items);
	*breakdown = (struct breakdown){ 0 };
}
