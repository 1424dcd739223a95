/* The options of the commands that sample. Each table fills a struct sampling. */
#pragma once

#include "cli/naming.h"
#include "collect/live/sampling.h"

extern const struct cli_option scope_options[];
extern const struct cli_option sampling_options[];
extern const struct cli_option host_options[];

/* Checks all that can be checked early, forks COMMAND, and makes the loop. Returns -1, or an exit
 * status. */
int sampling_prepare(struct sampling *sampling, const struct command *command,
		     const struct operands *operands);
/* Two of its steps, for a command that takes no samples. */
int sampling_check_options(const struct sampling *sampling, const struct command *command);
int sampling_check_operands(const struct sampling *sampling, const struct command *command,
			    const struct operands *operands);
