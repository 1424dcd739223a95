#include "cli/recording.h"

#include <sys/stat.h>

#include "base/text.h"
#include "collect/count/read.h"
#include "collect/gperftools/source.h"
#include "collect/tally/namer.h"
#include "collect/tally/restyle.h"

const char *option_folder(const char *text, void *field)
{
	struct stat status;

	*(const char **)field = text;
	return stat(text, &status) == 0 && S_ISDIR(status.st_mode) ? NULL : "a folder";
}

const struct cli_option recording_options[] = {
	{ "event", 0, "NAME", option_string, offsetof(struct recording_choices, event), NULL,
	  "the samples of this event; else of the first that has any" },
	{ "root", 0, "DIR", option_folder, offsetof(struct recording_choices, root), NULL,
	  "the recorded host's files are under DIR" },
	{ 0 },
};

struct parse {
	const struct command *command;
	struct recording_inputs *inputs;
};

static int apply_option(void *context, const struct option_group *group,
			const struct cli_option *option, const char *text)
{
	struct parse *parse = context;

	parse->inputs->restyles |= text_equal(option->name, "demangle");
	return option_apply(parse->command, group, option, text, NULL);
}

int recording_parse_options(struct recording_inputs *inputs, const struct command *command,
			    const struct option_group *groups, char **argv, struct operands *ret)
{
	for_each_option(group, option, groups)
		if (option->initial)
			option_apply(command, group, option, option->initial, NULL);
	return options_scan(command, groups, argv, apply_option, &(struct parse){ command, inputs },
			    ret);
}

static int name(void *context, const struct profile *profile, struct profile **ret)
{
	struct recording_inputs *inputs = context;
	struct naming naming = recording_naming(&inputs->choices);
	CLEANUP(profile_freep) struct profile *named = NULL;
	int r = inputs->namer ? 0 : namer_new(&naming, inputs->choices.root, &inputs->namer);

	if (r == 0)
		r = namer_name(inputs->namer, profile, inputs->restyles ? &named : ret);
	return r == 0 && inputs->restyles ? profile_restyle(named ?: profile, naming.style, ret)
					  : r;
}

struct source_plugins recording_plugins(struct recording_inputs *inputs)
{
	static const struct input_reader readers[] = {
		{ "perf.data", perf_recognise, recording_read },
		{ "call counters", counters_recognise, counters_read },
		{ "funcount.txt", funcount_recognise, funcount_read, .is_text = true },
		{ "gperftools", gperftools_recognise, gperftools_source_read },
	};

	return (struct source_plugins){ readers, ARRAY_SIZE(readers), &inputs->choices, name,
					inputs };
}

void recording_inputs_release(struct recording_inputs *inputs)
{
	namer_free(TAKE(inputs->namer));
}
