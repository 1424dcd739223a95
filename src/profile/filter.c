#include "profile/filter.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/text.h"

#define TASK_NAME_MAX 15

/* What a string, a mapping or a location matches. A stack matches all that its locations do. */
enum match {
	MATCH_KNOWN = 1 << 0,
	MATCH_MODULE = 1 << 1,
	MATCH_FOCUS = 1 << 2,
	MATCH_IGNORE = 1 << 3,
};

/* Names such as "[vdso]" are not meant as globs, so plain text is tried first. */
static bool glob_matches(const char *glob, const char *text)
{
	return text_equal(glob, text) || fnmatch(glob, text, 0) == 0;
}

/* The kernel cuts the names of tasks short, and people give them whole. */
static bool name_matches(const char *glob, const char *name)
{
	return glob_matches(glob, name) ||
	       (strlen(name) == TASK_NAME_MAX && text_after(glob, name));
}

bool module_is_called(const char *path, const char *name)
{
	const char *file = path_name(path);
	const char *rest = text_after(file + (*file == '['), name);

	return glob_matches(name, file) || glob_matches(name, path) ||
	       (*name && rest && (*rest == '.' || *rest == ']'));
}

bool filter_covers(const struct filter *filter, const struct profile *profile, uint32_t mapping)
{
	const char *path = profile_string(profile, profile_mapping(profile, mapping)->path);

	for (size_t i = 0; i < filter->module_count; i++)
		if (module_is_called(path, filter->modules[i]))
			return true;
	return !filter->module_count;
}

static bool in_range(const struct label_rule *rule, int64_t number)
{
	return number >= rule->first && number <= rule->last;
}

bool filter_is_of_processes(const struct filter *filter)
{
	for (size_t i = 0; i < filter->rule_count; i++)
		if (!text_equal(filter->rules[i].key,
				filter->rules[i].glob ? LABEL_PROCESS : LABEL_PID))
			return false;
	return !filter->module_count && !filter->focus && !filter->ignore;
}

bool filter_admits_process(const struct filter *filter, int64_t pid, const char *name)
{
	bool asks_pid = false, has_pid = false, asks_name = false, has_name = false;

	for (size_t i = 0; i < filter->rule_count; i++) {
		const struct label_rule *rule = &filter->rules[i];

		if (text_equal(rule->key, LABEL_PID)) {
			asks_pid = true;
			has_pid |= in_range(rule, pid);
		} else if (text_equal(rule->key, LABEL_PROCESS)) {
			asks_name = true;
			has_name |= name_matches(rule->glob, name);
		}
	}
	return has_pid == asks_pid && has_name == asks_name;
}

static bool is_task_name(const char *key)
{
	return text_equal(key, LABEL_PROCESS) || text_equal(key, LABEL_THREAD) ||
	       text_equal(key, LABEL_SERVICE);
}

static bool rule_matches(const struct label_rule *rule, const struct profile *profile,
			 const struct profile_sample *sample)
{
	const struct stored_label *label = profile_label(profile, sample, rule->key);
	char number[sizeof("-9223372036854775808")];

	if (!label && text_equal(rule->key, LABEL_SERVICE))
		label = profile_label(profile, sample, LABEL_PROCESS);
	if (!label && text_equal(rule->key, LABEL_STATE)) /* only waits are stored with one */
		return rule->glob && (!*rule->glob || glob_matches(rule->glob, STATE_RUNNING));
	if (!label)
		return rule->glob && !*rule->glob;
	if (!rule->glob)
		return !label->text && in_range(rule, label->number);
	if (label->text)
		return (is_task_name(rule->key) ? name_matches : glob_matches)(
			rule->glob, profile_string(profile, label->text));
	snprintf(number, sizeof(number), "%" PRId64, label->number);
	return glob_matches(rule->glob, number);
}

static bool labels_match(const struct filter *filter, const struct profile *profile,
			 const struct profile_sample *sample)
{
	for (size_t i = 0; i < filter->rule_count; i++) {
		bool met = false;

		for (size_t j = 0; j < filter->rule_count && !met; j++)
			met = text_equal(filter->rules[j].key, filter->rules[i].key) &&
			      rule_matches(&filter->rules[j], profile, sample);
		if (!met)
			return false;
	}
	return true;
}

static uint8_t match_name(const struct filter *filter, const char *name)
{
	uint8_t match = MATCH_KNOWN;

	if (filter->focus && regexec(filter->focus, name, 0, NULL, 0) == 0)
		match |= MATCH_FOCUS;
	if (filter->ignore && regexec(filter->ignore, name, 0, NULL, 0) == 0)
		match |= MATCH_IGNORE;
	return match;
}

static uint8_t *match_locations(const struct filter *filter, const struct profile *profile)
{
	size_t count = intern_count(&profile->locations);
	CLEANUP(freep) uint8_t *names = calloc(intern_count(&profile->strings), 1);
	CLEANUP(freep) uint8_t *mappings = calloc(intern_count(&profile->mappings), 1);
	CLEANUP(freep) uint8_t *locations = calloc(count + 1, 1);

	if (!names || !mappings || !locations)
		return NULL;
	for (size_t i = 0; i < intern_count(&profile->mappings); i++)
		mappings[i] = filter_covers(filter, profile, i) ? MATCH_MODULE : 0;
	for (size_t i = 0; i < count; i++) {
		const struct stored_location *location = profile_location(profile, i);

		locations[i] = mappings[location->mapping];
		for (size_t j = 0; j < location->line_count; j++) {
			uint32_t name =
				profile_function(profile, location->lines[j].function)->name;

			if (!names[name])
				names[name] = match_name(filter, profile_string(profile, name));
			locations[i] |= names[name];
		}
	}
	return TAKE(locations);
}

bool *filter_apply(const struct filter *filter, const struct profile *profile)
{
	uint8_t needed =
		(filter->module_count ? MATCH_MODULE : 0) | (filter->focus ? MATCH_FOCUS : 0);
	CLEANUP(freep) uint8_t *locations = match_locations(filter, profile);
	bool *kept = locations ? calloc(profile_sample_count(profile) + 1, sizeof(*kept)) : NULL;

	for (size_t i = 0; kept && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		uint8_t match = 0;

		for (size_t j = 0; j < sample.depth; j++)
			match |= locations[sample.locations[j]];
		kept[i] = (match & (needed | MATCH_IGNORE)) == needed &&
			  labels_match(filter, profile, &sample) &&
			  (!filter->also || labels_match(filter->also, profile, &sample)) &&
			  !(filter->except && labels_match(filter->except, profile, &sample));
	}
	return kept;
}
