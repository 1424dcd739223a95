/* Inputs that still have to be unwound or named: their options, and how query/ gets to them. */
#pragma once

#include "cli/naming.h"
#include "collect/perfdata/recording.h"
#include "query/sources.h"

/* Starts zeroed. */
struct recording_inputs {
	struct recording_choices choices;
	bool restyles; /* --demangle was given, so it is for stored names too */
	struct namer *namer;
};

option_parser option_folder; /* const char * */
/* Fills a struct recording_choices, all but its naming. */
extern const struct cli_option recording_options[];

/* As options_parse(), for a command that reads inputs. */
int recording_parse_options(struct recording_inputs *inputs, const struct command *command,
			    const struct option_group *groups, char **argv, struct operands *ret);
struct source_plugins recording_plugins(struct recording_inputs *inputs);
void recording_inputs_release(struct recording_inputs *inputs);
