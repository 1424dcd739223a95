/*
 * Commands and their options, each declared once, in a table. The tables drive parsing and
 * --help. Long options are never abbreviated.
 */
#pragma once

#include "base/array.h"

#define EXIT_USAGE 2

/* Strings that are borrowed from argv. Its owner frees `items`. */
typedef ARRAY(const char *) string_list;

/* Stores `text` in `field`. Returns NULL, or what was expected in its place. */
typedef const char *option_parser(const char *text, void *field);

option_parser option_ignored;
option_parser option_flag;     /* bool */
option_parser option_string;   /* const char * */
option_parser option_strings;  /* string_list, one more each time */
option_parser option_count;    /* uint64_t, above zero */
option_parser option_duration; /* uint64_t nanoseconds, above zero */
option_parser option_size;     /* uint64_t bytes */
option_parser option_pids;     /* pid_list, from "PID[,PID]" */

typedef ARRAY(pid_t) pid_list;

/* What an option is to the daemon's configuration. */
enum option_trait {
	OPTION_RELOADS = 1, /* SIGHUP applies a new value */
	OPTION_LIST = 2,    /* its parser adds to a list; implied by those above that do */
	OPTION_NO_KEY = 4,  /* it is for the command line alone */
	OPTION_URL = 8, /* on the command line, which all can read, it may hold no credentials */
};

struct cli_option {
	const char *name;  /* without the dashes; NULL ends a table */
	char letter;	   /* or 0 */
	const char *value; /* its name in --help; NULL if the option takes none */
	option_parser *parse;
	size_t offset;	     /* of the field, in the group's settings */
	const char *initial; /* parsed before the command line, and shown in --help; or NULL */
	const char *help;
	unsigned traits;
};

/* A table, and the struct that it fills. Commands share groups. */
struct option_group {
	const char *title;
	const struct cli_option *options;
	void *settings;
};

/* `groups` ends with a zeroed one. */
#define for_each_option(group, option, groups)                                       \
	for (const struct option_group *group = groups; (group)->options; (group)++) \
		for (const struct cli_option *option = (group)->options; (option)->name; (option)++)

struct command {
	const char *name;
	const char *operands; /* for the usage line, such as "FILE" */
	const char *summary;
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* What is left of a command line. Both point into argv, which is reordered, and end with NULL. */
struct operands {
	char **words; /* before "--" */
	size_t count;
	char **command; /* after "--"; NULL if there is none */
};

/*
 * Fills the settings of `groups`, a list that ends with a zeroed one. Returns -1 to go on, or else
 * the status to exit with: 0 after --help, EXIT_USAGE after a message.
 */
int options_parse(const struct command *command, const struct option_group *groups, int argc,
		  char **argv, struct operands *ret);

/* The two halves of that, for options with other sources too. Each returns as it does. */
typedef int option_sink(void *context, const struct option_group *group,
			const struct cli_option *option, const char *text);
int options_scan(const struct command *command, const struct option_group *groups, char **argv,
		 option_sink *sink, void *context, struct operands *ret);
/* `origin` is where the text came from, for a message; NULL for the command line. */
int option_apply(const struct command *command, const struct option_group *group,
		 const struct cli_option *option, const char *text, const char *origin);

bool option_is_list(const struct cli_option *option);

#define OPTION_SHOWN_SIZE 8192
/* A value as it may be printed: cleaned, and without the credentials of a URL. */
const char *option_shown(const char *text, char shown[static OPTION_SHOWN_SIZE]);

/* Logs one line about wrong use, pointing at --help, and returns EXIT_USAGE. */
int usage_error(const struct command *command, const char *format, ...) PRINTF(2);
