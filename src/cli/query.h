/* What the commands that read profiles share: the options that choose samples and shape a table. */
#pragma once

#include "cli/output.h"
#include "cli/recording.h"
#include "format/view.h"
#include "query/selection.h"

/* Starts zeroed. */
struct query {
	/* Filled by query_range_options and query_filter_options. */
	const char *from;
	const char *to;
	bool utc;
	struct selection selection;
	/* Filled by time_options. */
	struct time_choice time;
	/* Filled by query_table_options. */
	const char *by;
	uint64_t bucket_size;
	uint64_t limit;
	struct pattern callers;
	bool no_inline;
	enum frame_choice frames;
	/* Filled by recording_options. */
	struct recording_inputs recording;
	/* Filled by output_options. */
	struct outputs outputs;

	/* Filled by query_choose(). */
	struct calendar calendar;
	struct range range;
	struct filter filter;
	struct view view; /* all but what it shows */
	/* Filled by query_prepare(). */
	char title[128];
	char *daemon_folder; /* if there is no input */
};

extern const struct cli_option query_range_options[]; /* times and labels */
extern const struct cli_option query_filter_options[];
extern const struct cli_option query_table_options[];

option_parser option_label_glob; /* struct selection */
option_parser option_pattern;	 /* struct pattern */

/* These four return -1 to go on, or else the status to exit with. */

/* Makes the range, the filter and the view. */
int query_choose(struct query *query, const struct command *command);
/* The same, with the inputs and the outputs. Without -o, a table goes to standard output. */
int query_prepare(struct query *query, const struct command *command,
		  const struct operands *inputs);
/* Reads a range, and logs what is wrong with it under the name of its `option`. */
int query_parse_range(const struct query *query, const struct command *command, const char *option,
		      const char *from, const char *to, struct range *ret);
/* For the input that a command reads when it is given none. */
int query_check_daemon_folder(const struct query *query);

/* The query's range and filters, for these paths; with none, for the daemon's folder. */
struct sources query_sources(struct query *query, char *const *paths, size_t count);
/* The range of a query of the daemon's folder that has no --from: the 15 minutes up to its end. */
struct range query_recent(const struct query *query);
/* Writes query->view, and explains what it lacks. Returns the status to exit with. */
int query_write(const struct query *query);
void query_release(struct query *query);
