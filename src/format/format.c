#include "format/format.h"

#include "base/text.h"
#include "format/folded.h"
#include "format/pprof.h"
#include "profile/stored.h"

static const struct format formats[] = {
	{ "pprof", { ".pb.gz", ".pprof" }, "go tool pprof -http=:", pprof_write },
	{ "folded", { ".folded" }, "less", folded_write },
};

const struct format *format_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (text_equal(formats[i].name, name))
			return &formats[i];
	return NULL;
}

const struct format *format_by_path(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		for (const char *const *ending = formats[i].endings; *ending; ending++)
			if (text_ends_with(path, *ending))
				return &formats[i];
	return NULL;
}

const char *format_choices(void)
{
	static _Thread_local char text[256];
	size_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(formats) && size < sizeof(text); i++) {
		const char *const *endings = formats[i].endings;

		size += snprintf(text + size, sizeof(text) - size, "%s%s (%s%s%s)", i ? ", " : "",
				 formats[i].name, endings[0], endings[1] ? ", " : "",
				 endings[1] ? endings[1] : "");
	}
	return text;
}

int format_top_functions(const struct profile *profile, size_t count, FILE *out)
{
	size_t names = intern_count(&profile->strings);
	CLEANUP(freep) int64_t *self = calloc(names, sizeof(*self));

	if (!self)
		return -ENOMEM;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (!sample.depth)
			continue;

		struct stored_line leaf = profile_location(profile, sample.locations[0])->lines[0];

		self[profile_function(profile, leaf.function)->name] += sample.value;
	}
	while (count--) {
		size_t best = 0;

		for (size_t i = 1; i < names; i++)
			if (self[i] > self[best])
				best = i;
		if (!self[best])
			break;
		fprintf(out, "%6.1f%%  %s\n",
			100.0 * (double)self[best] / (double)profile->totals[profile->main_type],
			profile_string(profile, best));
		self[best] = 0;
	}
	return ferror(out) ? -EIO : 0;
}
