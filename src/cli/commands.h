/* Every command, in the order of --help. Each is defined in the file of its name. */
#pragma once

#include "options/options.h"

// clang-format off
#define COMMANDS(X) \
	X(record) \
	X(daemon) \
	X(snapshot) \
	X(count) \
	X(check) \
	X(inspect) \
	X(why) \
	X(report) \
	X(diff) \
	X(top) \
	/* end */
// clang-format on

#define DECLARE(name) extern const struct command name##_command;
COMMANDS(DECLARE)
#undef DECLARE

/* Sends messages there; with `verbose`, those for debugging too. */
void log_to_standard_error(bool verbose);
option_parser option_verbose;
