/* The -o and --format options, which may be repeated. */
#pragma once

#include "format/output.h"
#include "options/options.h"

/* Fills a struct outputs. */
extern const struct cli_option output_options[];
extern const struct cli_option time_options[]; /* for a struct time_choice */

/* Finds, before any work is done, what would stop the writing. Returns -1, or an exit status. */
int outputs_check(const struct command *command, const struct outputs *outputs);
