#include "query/explain.h"

#include "base/log.h"
#include "base/text.h"

#define MODULES_NAMED 5
#define NOTABLE_SHARE 0.01

static int check_label(const struct profile *profile, const char *key)
{
	CLEANUP(freep) bool *is_listed = calloc(intern_count(&profile->strings), sizeof(bool));
	char others[512] = "";

	for (size_t i = 0; is_listed && i < intern_count(&profile->label_sets); i++) {
		const struct stored_label *labels = intern_data(&profile->label_sets, i);

		for (size_t j = 0; j < intern_size(&profile->label_sets, i) / sizeof(*labels);
		     j++) {
			const char *other = profile_string(profile, labels[j].key);

			if (text_equal(other, key))
				return 0;
			if (!is_listed[labels[j].key])
				snprintf(others + strlen(others), sizeof(others) - strlen(others),
					 ", %s", other);
			is_listed[labels[j].key] = true;
		}
	}
	if (!is_listed || !profile_sample_count(profile))
		return 0;
	return log_error(
		-ENOENT,
		"no sample has the label '%s'%s; here --by takes function, line, address, module%s",
		key,
		text_equal(key, LABEL_CPU) || text_equal(key, LABEL_TID)
			? ", which 'record' keeps and the daemon does not"
			: "",
		others);
}

/* Whether it is a file's code, of which no location has a line. */
static bool lacks_lines(const struct profile *profile, const char *module,
			const struct filter *filter)
{
	bool is_wanted = false;

	for (size_t i = 0; i < intern_count(&profile->locations); i++) {
		const struct stored_location *location = profile_location(profile, i);

		if (location->kind != FRAME_NATIVE ||
		    !text_equal(profile_module(profile, location->mapping), module))
			continue;
		if (location->lines[0].line)
			return false;
		is_wanted |= !filter || filter_covers(filter, profile, location->mapping);
	}
	return is_wanted && *module != '[';
}

/* Nearly every stack passes through libc, so a library counts only for its own time. */
static void explain_lines(const struct profile *profile, const struct filter *filter)
{
	CLEANUP(breakdown_release) struct breakdown modules = { 0 };
	double notable = NOTABLE_SHARE * (double)profile->totals[profile->main_type];
	size_t count = 0;

	if (breakdown_build(&modules, profile, &(struct breakdown_options){ BY_MODULE }) < 0)
		return;
	for (size_t i = 0; i < modules.rows.count && count < MODULES_NAMED; i++) {
		const struct breakdown_row *row = &modules.rows.items[i];
		const char *module = modules.subjects.items[row->subject].module;
		int64_t value = strstr(module, ".so") ? row->self.value : row->total.value;

		if ((double)value < notable || !lacks_lines(profile, module, filter))
			continue;
		count++;
		if (*module)
			log_warning(0,
				    "%s has no line numbers: it was built without -g, or its debug "
				    "information was not found (see --debug-dir); --by address "
				    "needs none",
				    module);
		else
			log_warning(0, "some frames have no module and no line numbers, as in "
				       "folded stacks");
	}
}

int explain_rows(const struct profile *profile, const struct breakdown_options *rows)
{
	if (rows->by == BY_LINE)
		explain_lines(profile, rows->filter);
	return rows->by == BY_LABEL || rows->by == BY_CPU
		       ? check_label(profile, breakdown_key(rows))
		       : 0;
}
