#include "cli/output.h"

const struct cli_option output_options[] = {
	{ "output", 'o', "FILE", option_strings, offsetof(struct outputs, paths), NULL,
	  "write here, in the format that the ending names; may be repeated" },
	{ "format", 0, "NAME", option_string, offsetof(struct outputs, format), NULL,
	  "the format of outputs without a known ending, such as -o -" },
	{ 0 },
};

static const char *option_time(const char *text, void *field)
{
	int kind = time_kind_parse(text);

	*(enum time_kind *)field = MAX(kind, 0);
	return kind < 0 ? "cpu, off-cpu or wall" : NULL;
}

const struct cli_option time_options[] = {
	{ "time", 0, "cpu|off-cpu|wall", option_time, offsetof(struct time_choice, kind), "cpu",
	  "show time on the CPU, time spent waiting, or their sum" },
	{ "idle", 0, NULL, option_flag, offsetof(struct time_choice, with_idle), NULL,
	  "also show the waits of threads at rest" },
	{ 0 },
};

int outputs_check(const struct command *command, const struct outputs *outputs)
{
	size_t captures = 0;

	if (outputs->format && !format_by_name(outputs->format))
		return usage_error(command, "unknown format '%s'; the formats are %s",
				   outputs->format, format_choices());
	for (size_t i = 0; i < outputs->paths.count; i++) {
		const char *path = outputs->paths.items[i];

		if (!outputs_format(outputs, path))
			return usage_error(command,
					   "the name '%s' does not say what to write; give "
					   "--format or an ending: %s",
					   path, format_choices());
		if (outputs_is_capture(outputs, path) && (!outputs->may_capture || captures++))
			return usage_error(
				command,
				"cannot write %s: only 'record' writes perf.data, and only one",
				path);
		if (output_check(path) < 0)
			return EXIT_FAILURE;
	}
	return -1;
}
