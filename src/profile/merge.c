/*
 * A record is copied when a kept sample first needs it, and its new number is remembered. So the
 * work is linear in the size of the source, and nothing that a filter drops is left behind.
 */
#include "profile/merge.h"

#include "base/text.h"

struct merger {
	struct profile *into;
	const struct profile *from;
	const struct merge_options *options;
	size_t types[PROFILE_MAX_TYPES]; /* for each type of `into`, its index in `from` */
	int error;			 /* the first failure; numbers mean nothing after it */

	/* For each record of `from`, its number in `into` plus one, or 0. */
	uint32_t *strings;
	uint32_t *mappings;
	uint32_t *functions;
	uint32_t *locations;
	uint32_t *label_sets;
	uint32_t *cuts; /* of each location, what lines_cut() gives, plus one; or 0 */
	ARRAY(uint32_t) stack;
	uint8_t *classes; /* of each location; NULL if every frame is kept */
	ARRAY(uint32_t) chosen;
};

static void merger_release(struct merger *merger)
{
	free(merger->strings);
	free(merger->mappings);
	free(merger->functions);
	free(merger->locations);
	free(merger->label_sets);
	free(merger->cuts);
	free(merger->stack.items);
	free(merger->classes);
	free(merger->chosen.items);
}

static uint32_t remember(struct merger *merger, uint32_t *memo, int number)
{
	if (number < 0) {
		merger->error = number;
		return 0;
	}
	*memo = number + 1;
	return number;
}

static uint32_t copy_string(struct merger *merger, uint32_t number)
{
	const struct intern *strings = &merger->from->strings;
	uint32_t *memo = &merger->strings[number];

	if (*memo)
		return *memo - 1;
	/* It was cleaned on its way into `from`. */
	return remember(merger, memo,
			intern_add(&merger->into->strings, intern_data(strings, number),
				   intern_size(strings, number)));
}

static uint32_t copy_mapping(struct merger *merger, uint32_t number)
{
	uint32_t *memo = &merger->mappings[number];

	if (*memo)
		return *memo - 1;

	struct stored_mapping mapping = *profile_mapping(merger->from, number);

	mapping.path = copy_string(merger, mapping.path);
	mapping.build_id = copy_string(merger, mapping.build_id);
	return remember(merger, memo, profile_store_mapping(merger->into, &mapping));
}

/* Sets the two names of `function`, which are still numbers of the source's. */
static void copy_names(struct merger *merger, struct stored_function *function)
{
	const struct merge_options *options = merger->options;

	if (!options->rename) {
		function->name = copy_string(merger, function->name);
		function->system_name = copy_string(merger, function->system_name);
		return;
	}

	uint32_t raw = function->system_name ?: function->name;
	const char *name =
		options->rename(options->context, profile_string(merger->from, function->name),
				profile_string(merger->from, raw));

	function->name = remember(merger, &(uint32_t){ 0 },
				  profile_store_string(merger->into, name, strlen(name)));
	function->system_name =
		text_equal(name, profile_string(merger->from, raw)) ? 0 : copy_string(merger, raw);
}

static uint32_t copy_function(struct merger *merger, uint32_t number)
{
	uint32_t *memo = &merger->functions[number];

	if (*memo)
		return *memo - 1;

	struct stored_function function = *profile_function(merger->from, number);

	copy_names(merger, &function);
	function.file = copy_string(merger, function.file);
	return remember(merger, memo, profile_store_function(merger->into, &function));
}

/* How many of a location's lines, from the innermost, are callers_of or below it. */
static size_t lines_cut(struct merger *merger, uint32_t number)
{
	const regex_t *callee = merger->options->reshaping.callers_of;
	const struct stored_location *location = profile_location(merger->from, number);
	size_t count = callee ? location->line_count : 0;

	if (merger->cuts[number])
		return merger->cuts[number] - 1;
	while (count && regexec(callee, profile_line_name(merger->from, location->lines[count - 1]),
				0, NULL, 0) != 0)
		count--;
	merger->cuts[number] = count + 1;
	return count;
}

/* Shortens the stack to callers_of's callers. Returns false if it has no such function. */
static bool cut_to_callers(struct merger *merger, struct profile_sample *sample)
{
	for (size_t i = sample->depth; i--;) {
		size_t cut = lines_cut(merger, sample->locations[i]);

		if (!cut)
			continue;
		i += cut == profile_location(merger->from, sample->locations[i])->line_count;
		sample->locations += i;
		sample->depth -= i;
		return true;
	}
	return false;
}

static uint32_t copy_location(struct merger *merger, uint32_t number)
{
	uint32_t *memo = &merger->locations[number];

	if (*memo)
		return *memo - 1;

	const struct merge_options *options = merger->options;
	int replacement =
		options->replace_location
			? options->replace_location(options->context, merger->into, number)
			: -ENOENT;

	if (replacement != -ENOENT)
		return remember(merger, memo, replacement);

	const struct stored_location *location = profile_location(merger->from, number);
	size_t first = options->reshaping.without_inlined ? location->line_count - 1U
							  : lines_cut(merger, number);
	union location_draft draft;

	draft.location = *location;
	draft.location.line_count -= first;
	draft.location.mapping = copy_mapping(merger, location->mapping);
	for (size_t i = 0; i < draft.location.line_count; i++) {
		struct stored_line line = location->lines[first + i];

		line.function = copy_function(merger, line.function);
		draft.location.lines[i] = line;
	}
	if (merger->error)
		return 0;
	return remember(merger, memo, profile_store_location(merger->into, &draft));
}

static bool keeps_label(const struct merger *merger, const struct stored_label *label)
{
	const char *key = profile_string(merger->from, label->key);

	if (merger->options->without_ids &&
	    (text_equal(key, LABEL_PID) || text_equal(key, LABEL_TID) ||
	     text_equal(key, LABEL_START_TIMES)))
		return false;
	return !merger->options->without_labels;
}

static uint32_t copy_labels(struct merger *merger, const struct profile_sample *sample)
{
	uint32_t *memo = &merger->label_sets[sample->stored.labels];
	struct stored_label labels[PROFILE_MAX_LABELS];
	size_t count = 0;

	if (*memo)
		return *memo - 1;
	for (size_t i = 0; i < sample->label_count; i++) {
		if (!keeps_label(merger, &sample->labels[i]))
			continue;
		labels[count].key = copy_string(merger, sample->labels[i].key);
		labels[count].text = copy_string(merger, sample->labels[i].text);
		labels[count++].number = sample->labels[i].number;
	}
	return remember(merger, memo, profile_store_labels(merger->into, labels, count));
}

static uint32_t add_marker(struct merger *merger, const char *name)
{
	const struct profile_line line = { name };
	struct profile_location marker = { .kind = FRAME_MARKER, .lines = &line, .line_count = 1 };

	return remember(merger, &(uint32_t){ 0 }, profile_add_location(merger->into, &marker));
}

static int copy_sample(struct merger *merger, const struct profile_sample *sample, uint32_t slice)
{
	size_t depth = MIN(sample->depth, merger->options->max_depth ?: SIZE_MAX);
	int64_t values[PROFILE_MAX_TYPES];

	if (array_reserve(&merger->stack, MAX(depth, 1U)) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < depth; i++)
		merger->stack.items[i] =
			i + 1 == merger->options->max_depth
				? add_marker(merger, INCOMPLETE_PREFIX ": too deep]")
				: copy_location(merger, sample->locations[i]);
	if (!depth && merger->options->reshaping.frames == FRAMES_MANAGED)
		merger->stack.items[depth++] = add_marker(merger, NATIVE_CODE_MARKER);
	for (size_t i = 0; i < merger->into->type_count; i++)
		values[i] = sample->values[merger->types[i]];

	uint32_t labels = copy_labels(merger, sample);
	int stack = profile_store_stack(merger->into, merger->stack.items, depth);

	if (merger->error || stack < 0)
		return -ENOMEM;
	return profile_store_sample(merger->into, (struct stored_sample){ stack, labels, slice },
				    values);
}

static int reshape_sample(struct merger *merger, struct profile_sample sample, uint32_t slice)
{
	const struct reshaping *reshaping = &merger->options->reshaping;

	if (merger->classes) {
		if (array_reserve(&merger->chosen, MAX(sample.depth, 1U)) < 0)
			return -ENOMEM;
		sample.depth = frames_choose(merger->classes, reshaping->frames, &sample,
					     merger->chosen.items);
		sample.locations = merger->chosen.items;
	}
	if (reshaping->callers_of && !cut_to_callers(merger, &sample))
		return 0;
	return copy_sample(merger, &sample, slice);
}

static int new_profile_like(const struct profile *model, struct profile **ret)
{
	struct profile_type types[PROFILE_MAX_TYPES];

	for (size_t i = 0; i < model->type_count; i++) {
		types[i].name = profile_string(model, model->types[i].name);
		types[i].unit = profile_string(model, model->types[i].unit);
	}

	int error = profile_new(types, model->type_count, ret);

	if (error)
		return error;
	(*ret)->main_type = model->main_type;
	(*ret)->is_whole_run = model->is_whole_run;
	(*ret)->time_kind = model->time_kind;
	return 0;
}

/* Leaves the profile with only the types at the indexes in `kept`, which ascend. */
static void keep_types(struct profile *profile, const size_t *kept, size_t count)
{
	size_t main_type = count - 1;

	for (size_t i = 0; i < profile_sample_count(profile); i++)
		for (size_t j = 0; j < count; j++)
			profile->values.items[i * count + j] =
				profile->values.items[i * profile->type_count + kept[j]];
	for (size_t j = 0; j < count; j++) {
		profile->types[j] = profile->types[kept[j]];
		profile->totals[j] = profile->totals[kept[j]];
		if (kept[j] == profile->main_type)
			main_type = j;
	}
	profile->values.count = profile_sample_count(profile) * count;
	profile->type_count = count;
	profile->main_type = main_type;
}

static int agree_on_types(struct merger *merger)
{
	struct profile *into = merger->into;
	size_t kept[PROFILE_MAX_TYPES];
	size_t count = 0;

	for (size_t i = 0; i < into->type_count; i++) {
		int index =
			profile_find_type(merger->from, profile_string(into, into->types[i].name),
					  profile_string(into, into->types[i].unit));

		if (index >= 0) {
			merger->types[count] = index;
			kept[count++] = i;
		}
	}
	if (count && count < into->type_count)
		keep_types(into, kept, count);
	return count ? 0 : -EDOM;
}

/* The earlier of two times, of which 0 is an unknown one. */
static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a && b ? MIN(a, b) : MAX(a, b);
}

/* Files hold durations as signed numbers. */
static uint64_t add_durations(uint64_t a, uint64_t b)
{
	return MIN(a + b, INT64_MAX);
}

static void merge_header(struct merger *merger)
{
	const struct profile *from = merger->from;
	struct profile *into = merger->into;

	into->wall_start = earlier(into->wall_start, from->wall_start);
	into->duration = add_durations(into->duration, from->duration);
	into->is_whole_run &= from->is_whole_run;
	into->idle_hidden += from->idle_hidden;
	if (from->period > into->period) {
		into->period = from->period;
		into->period_type.name = copy_string(merger, from->period_type.name);
		into->period_type.unit = copy_string(merger, from->period_type.unit);
	}
}

/* Widens the slice with this key to cover `from`, and returns its number. */
static int extend_slice(struct profile *into, uint64_t key, const struct profile *from)
{
	if (array_reserve(&into->slices, 1) < 0)
		return -ENOMEM;

	int number = intern_add(&into->slice_keys, &key, sizeof(key));

	if (number < 0)
		return number;

	struct slice *slice = &into->slices.items[number];

	if ((size_t)number == into->slices.count) {
		*slice = (struct slice){ .key = key };
		into->slices.count++;
	}
	slice->wall_start = earlier(slice->wall_start, from->wall_start);
	slice->wall_end = MAX(slice->wall_end, from->wall_start + from->duration);
	slice->duration = add_durations(slice->duration, from->duration);
	return number;
}

static uint32_t *new_memo(const struct intern *pool)
{
	return calloc(intern_count(pool) + 1, sizeof(uint32_t));
}

int profile_merge(struct profile **into, const struct profile *from,
		  const struct merge_options *options)
{
	if (!*into && new_profile_like(from, into) < 0)
		return -ENOMEM;

	CLEANUP(freep) bool *kept = options->filter ? filter_apply(options->filter, from) : NULL;
	CLEANUP(merger_release)
	struct merger merger = {
		.into = *into,
		.from = from,
		.options = options,
		.strings = new_memo(&from->strings),
		.mappings = new_memo(&from->mappings),
		.functions = new_memo(&from->functions),
		.locations = new_memo(&from->locations),
		.label_sets = new_memo(&from->label_sets),
		.cuts = new_memo(&from->locations),
	};

	if ((options->filter && !kept) || !merger.strings || !merger.mappings ||
	    !merger.functions || !merger.locations || !merger.label_sets || !merger.cuts)
		return -ENOMEM;
	if (frames_are_chosen(from, options->reshaping.frames) &&
	    !(merger.classes = frames_classify(from)))
		return -ENOMEM;
	if (agree_on_types(&merger) < 0)
		return -EDOM;
	merge_header(&merger);

	int slice = options->sliced ? extend_slice(*into, options->slice_key, from) : 0;
	int error = slice < 0 ? slice : merger.error;
	size_t count = options->samples ? options->sample_count : profile_sample_count(from);

	for (size_t i = 0; !error && i < count; i++) {
		size_t number = options->samples ? options->samples[i] : i;

		if (!kept || kept[number])
			error = reshape_sample(&merger, profile_sample(from, number), slice);
	}
	if (!error && profile_footprint(*into) > PROFILE_MAX_FOOTPRINT)
		return -EFBIG;
	return error;
}
