/* What profile.h promises, in terms of the stored records. */
#include <string.h>

#include "profile/stored.h"

/* Stores `text`, which may be NULL. A failure is kept in *error, to be checked once. */
static uint32_t add_string(struct profile *profile, const char *text, int *error)
{
	int number = text ? profile_store_string(profile, text, strlen(text)) : 0;

	if (number < 0)
		*error = number;
	return MAX(number, 0);
}

int profile_new(const struct profile_type *types, size_t type_count, struct profile **ret)
{
	if (!type_count || type_count > PROFILE_MAX_TYPES)
		return -EINVAL;

	CLEANUP(profile_freep) struct profile *profile = calloc(1, sizeof(*profile));
	int error = 0;

	if (!profile || profile_store_string(profile, "", 0) < 0 ||
	    profile_store_mapping(profile, &(struct stored_mapping){ 0 }) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < type_count; i++) {
		profile->types[i].name = add_string(profile, types[i].name, &error);
		profile->types[i].unit = add_string(profile, types[i].unit, &error);
	}
	if (error)
		return error;
	profile->type_count = type_count;
	profile->main_type = type_count - 1;
	*ret = TAKE(profile);
	return 0;
}

static int new_sampled(struct profile_type type, uint64_t period, struct profile **ret)
{
	struct profile_type types[] = { { "samples", "count" }, type };
	int error = profile_new(types, ARRAY_SIZE(types), ret);

	if (error)
		return error;
	(*ret)->period_type = (*ret)->types[1];
	(*ret)->period = period;
	return 0;
}

int profile_new_cpu(uint64_t period, struct profile **ret)
{
	return new_sampled((struct profile_type){ "cpu", UNIT_NANOSECONDS }, period, ret);
}

int profile_new_counted(const char *event, uint64_t period, struct profile **ret)
{
	return new_sampled((struct profile_type){ event, "count" }, period, ret);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	intern_release(&profile->strings);
	intern_release(&profile->mappings);
	intern_release(&profile->functions);
	intern_release(&profile->locations);
	intern_release(&profile->stacks);
	intern_release(&profile->label_sets);
	intern_release(&profile->samples);
	free(profile->values.items);
	intern_release(&profile->slice_keys);
	free(profile->slices.items);
	buffer_release(&profile->scratch);
	free(profile);
}

void profile_set_time(struct profile *profile, uint64_t wall_start, uint64_t duration)
{
	profile->wall_start = wall_start;
	profile->duration = duration;
}

static int add_mapping(struct profile *profile, const struct profile_mapping *mapping)
{
	struct stored_mapping stored = { .start = mapping->start,
					 .limit = mapping->limit,
					 .offset = mapping->offset,
					 .name_later = mapping->name_later };
	int error = 0;

	stored.path = add_string(profile, mapping->path, &error);
	stored.build_id = add_string(profile, mapping->build_id, &error);
	return error ? error : profile_store_mapping(profile, &stored);
}

static int add_function(struct profile *profile, const struct profile_line *line)
{
	struct stored_function stored = { .start_line = line->start_line };
	int error = 0;

	stored.name = add_string(profile, line->name, &error);
	stored.system_name = add_string(profile, line->system_name, &error);
	stored.file = add_string(profile, line->file, &error);
	return error ? error : profile_store_function(profile, &stored);
}

int profile_add_location(struct profile *profile, const struct profile_location *location)
{
	int mapping = location->mapping ? add_mapping(profile, location->mapping) : 0;
	size_t count = MIN(location->line_count, PROFILE_MAX_LINES);
	union location_draft draft;

	if (mapping < 0)
		return mapping;
	draft.location = (struct stored_location){ .address = location->address,
						   .mapping = mapping,
						   .kind = location->kind,
						   .line_count = count };
	for (size_t i = 0; i < count; i++) {
		/* Of too many inlined calls the innermost go, so that the real function stays. */
		const struct profile_line *line =
			&location->lines[location->line_count - count + i];
		int function = add_function(profile, line);

		if (function < 0)
			return function;
		draft.location.lines[i] = (struct stored_line){ function, line->line };
	}
	return profile_store_location(profile, &draft);
}

static int add_labels(struct profile *profile, const struct profile_label *labels, size_t count)
{
	struct stored_label stored[PROFILE_MAX_LABELS];
	size_t kept = 0;
	int error = 0;

	for (size_t i = 0; i < count && kept < ARRAY_SIZE(stored); i++) {
		if (labels[i].text && !*labels[i].text)
			continue;
		stored[kept].key = add_string(profile, labels[i].key, &error);
		stored[kept].text = add_string(profile, labels[i].text, &error);
		stored[kept++].number = labels[i].text ? 0 : labels[i].number;
	}
	return error ? error : profile_store_labels(profile, stored, kept);
}

int profile_add_sample(struct profile *profile, const uint32_t *locations, size_t depth,
		       const struct profile_label *labels, size_t label_count,
		       const int64_t *values)
{
	int stack = profile_store_stack(profile, locations, depth);
	int label_set = add_labels(profile, labels, label_count);

	if (stack < 0 || label_set < 0)
		return -ENOMEM;
	return profile_store_sample(profile, (struct stored_sample){ stack, label_set }, values);
}
