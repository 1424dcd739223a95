/*
 * The daemon's configuration. Every long option in its tables is also a key, so an option needs no
 * code here. Settings are gathered in order, each with its origin: defaults, the file, the files in
 * the conf.d beside it, PILOTLIGHT_* and the command line. Then they go through the options' own
 * parsers, so that a later value wins and a list adds up. An empty value drops what came before it,
 * but only a file can empty a list.
 */
#pragma once

#include "options/options.h"

#define DEFAULT_CONFIG_FILE "/etc/pilotlight/pilotlight.conf"
#define DEFAULT_DAEMON_FOLDER "/var/lib/pilotlight"

struct setting {
	const struct cli_option *option;
	char *text;   /* "true", for an option that takes no value */
	char *origin; /* such as "FILE:LINE"; NULL for the command line */
};

/* A zeroed one is empty. What the parsers have filled in points into it. */
struct config {
	ARRAY(struct setting) settings;
};

/* Takes the options from a command line, and parses none. Returns as options_parse does. */
int config_from_arguments(const struct command *command, const struct option_group *groups,
			  char **argv, struct config *ret, struct operands *ret_operands);
/* Gathers all settings, and fills those of `groups`. Logs the first fault, with its origin. */
int config_load(const struct command *command, const struct option_group *groups,
		const struct config *arguments, struct config *ret);
void config_release(struct config *config);

/* The last value of the option with this name, or NULL. */
const char *config_value(const struct config *config, const char *name);
/* Whether it has a value other than by default. */
bool config_is_set(const struct config *config, const char *name);
bool config_differs(const struct config *a, const struct config *b,
		    const struct cli_option *option);
/* Prints the settings that count, as a file that gives the same, but for passwords. */
void config_print(const struct config *config, const struct option_group *groups, FILE *out);
