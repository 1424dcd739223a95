#include "profile/stored.h"

#include <inttypes.h>
#include <limits.h>

#include "base/text.h"

struct profile_sample profile_sample(const struct profile *profile, size_t number)
{
	const struct stored_sample *stored = intern_data(&profile->samples, number);
	const int64_t *values = &profile->values.items[number * profile->type_count];

	return (struct profile_sample){
		.locations = intern_data(&profile->stacks, stored->stack),
		.depth = intern_size(&profile->stacks, stored->stack) / sizeof(uint32_t),
		.labels = intern_data(&profile->label_sets, stored->labels),
		.label_count = intern_size(&profile->label_sets, stored->labels) /
			       sizeof(struct stored_label),
		.values = values,
		.value = values[profile->main_type],
		.stored = *stored,
	};
}

const struct stored_label *profile_label(const struct profile *profile,
					 const struct profile_sample *sample, const char *key)
{
	for (size_t i = 0; i < sample->label_count; i++)
		if (text_equal(profile_string(profile, sample->labels[i].key), key))
			return &sample->labels[i];
	return NULL;
}

const char *profile_label_text(const struct profile *profile, const struct profile_sample *sample,
			       const char *key)
{
	const struct stored_label *label = profile_label(profile, sample, key);

	return label && label->text ? profile_string(profile, label->text) : NULL;
}

const char *profile_service(const struct profile *profile, const struct profile_sample *sample)
{
	const char *service = profile_label_text(profile, sample, LABEL_SERVICE);

	return service ? service : profile_label_text(profile, sample, LABEL_PROCESS);
}

const char *profile_module(const struct profile *profile, uint32_t mapping)
{
	return path_name(profile_string(profile, profile_mapping(profile, mapping)->path));
}

const char **profile_modules(const struct profile *profile)
{
	size_t count = intern_count(&profile->mappings);
	CLEANUP(freep) const char **modules = calloc(count, sizeof(*modules));
	CLEANUP(freep) const char **distinct = calloc(count, sizeof(*distinct));
	CLEANUP(intern_release) struct intern names = { 0 };

	if (!modules || !distinct)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		const char *name = profile_module(profile, i);
		int number = intern_add(&names, name, strlen(name));

		if (number < 0)
			return NULL;
		if (!distinct[number])
			distinct[number] = name;
		modules[i] = distinct[number];
	}
	return TAKE(modules);
}

bool profile_is_incomplete(const struct profile *profile, const struct profile_sample *sample)
{
	if (!sample->depth)
		return false;

	const struct stored_location *root =
		profile_location(profile, sample->locations[sample->depth - 1]);

	return root->kind == FRAME_MARKER &&
	       text_after(profile_line_name(profile, root->lines[0]), INCOMPLETE_PREFIX);
}

int profile_find_type(const struct profile *profile, const char *name, const char *unit)
{
	for (size_t i = 0; i < profile->type_count; i++)
		if (text_equal(profile_string(profile, profile->types[i].name), name) &&
		    text_equal(profile_string(profile, profile->types[i].unit), unit))
			return (int)i;
	return -ENOENT;
}

size_t profile_count_type(const struct profile *profile)
{
	int samples = profile_find_type(profile, "samples", "count");

	return samples < 0 ? profile->main_type : (size_t)samples;
}

size_t profile_footprint(const struct profile *profile)
{
	return intern_footprint(&profile->strings) + intern_footprint(&profile->mappings) +
	       intern_footprint(&profile->functions) + intern_footprint(&profile->locations) +
	       intern_footprint(&profile->stacks) + intern_footprint(&profile->label_sets) +
	       intern_footprint(&profile->samples) + profile->values.capacity * sizeof(int64_t);
}

int profile_store_string(struct profile *profile, const char *text, size_t size)
{
	if (!size)
		return intern_add(&profile->strings, "", 0);
	size = MIN(size, PROFILE_MAX_STRING);

	int known = intern_find(&profile->strings, text, size); /* and so is clean */

	if (known >= 0)
		return known;
	profile->scratch.size = 0;
	buffer_append(&profile->scratch, text, size);
	if (profile->scratch.failed)
		return -ENOMEM;
	text_clean((char *)profile->scratch.data, size);
	return intern_add(&profile->strings, profile->scratch.data, size);
}

int profile_store_mapping(struct profile *profile, const struct stored_mapping *mapping)
{
	return intern_add(&profile->mappings, mapping, sizeof(*mapping));
}

int profile_store_function(struct profile *profile, const struct stored_function *function)
{
	return intern_add(&profile->functions, function, sizeof(*function));
}

struct stand_in {
	char text[NAME_MAX + sizeof("+0x0123456789abcdef")];
};

static struct stand_in stand_in_for(const struct profile *profile,
				    const struct stored_location *location)
{
	const char *module = profile_module(profile, location->mapping);
	struct stand_in name;

	snprintf(name.text, sizeof(name.text), "%.*s+0x%" PRIx64, NAME_MAX,
		 *module ? module : "[unknown]", location->address);
	return name;
}

static int store_stand_in(struct profile *profile, const struct stored_location *location)
{
	struct stand_in stand_in = stand_in_for(profile, location);
	int name = profile_store_string(profile, stand_in.text, strlen(stand_in.text));

	if (name < 0)
		return name;
	return profile_store_function(profile, &(struct stored_function){ .name = name });
}

size_t stand_in_module_length(const char *name)
{
	const char *plus = strrchr(name, '+');
	const char *digits = plus ? text_after(plus, "+0x") : NULL;

	return digits && *digits && !digits[strspn(digits, "0123456789abcdef")] ? plus - name : 0;
}

/* Of its own address, or of the one at which its function starts. */
static bool has_stand_in(const struct profile *profile, const struct stored_location *location)
{
	const char *name = profile_line_name(profile, location->lines[0]);
	size_t length = location->line_count == 1 ? stand_in_module_length(name) : 0;

	return length && strncmp(name, stand_in_for(profile, location).text, length + 1) == 0 &&
	       strtoull(name + length + 1, NULL, 16) <= location->address;
}

int profile_store_location(struct profile *profile, union location_draft *draft)
{
	struct stored_location *location = &draft->location;

	if (!location->line_count) {
		int function = store_stand_in(profile, location);

		if (function < 0)
			return function;
		location->nameless = true;
		location->lines[location->line_count++] = (struct stored_line){ function, 0 };
	} else if (!location->nameless) {
		location->nameless = has_stand_in(profile, location);
	}
	return intern_add(&profile->locations, location,
			  sizeof(*location) + location->line_count * sizeof(struct stored_line));
}

int profile_store_stack(struct profile *profile, const uint32_t *locations, size_t depth)
{
	return intern_add(&profile->stacks, locations, depth * sizeof(*locations));
}

int profile_store_labels(struct profile *profile, struct stored_label *labels, size_t count)
{
	/* An insertion sort: labels are few, and mostly in order already. */
	for (size_t i = 1; i < count; i++) {
		struct stored_label label = labels[i];
		size_t j = i;

		for (; j && labels[j - 1].key > label.key; j--)
			labels[j] = labels[j - 1];
		labels[j] = label;
	}
	return intern_add(&profile->label_sets, labels, count * sizeof(*labels));
}

int profile_store_sample(struct profile *profile, struct stored_sample sample,
			 const int64_t *values)
{
	size_t width = profile->type_count;

	for (size_t i = 0; i < width; i++)
		if (values[i] < 0 || values[i] > INT64_MAX - profile->totals[i])
			return -ERANGE;
	if (array_reserve(&profile->values, width) < 0)
		return -ENOMEM;

	int number = intern_add(&profile->samples, &sample, sizeof(sample));

	if (number < 0)
		return number;

	int64_t *sums = &profile->values.items[number * width];

	if (number * width == profile->values.count) {
		memset(sums, 0, width * sizeof(*sums));
		profile->values.count += width;
	}
	for (size_t i = 0; i < width; i++) {
		sums[i] += values[i];
		profile->totals[i] += values[i];
	}
	return 0;
}
