/* What `report` and `diff` share: the options that choose samples and shape a table, and output. */
#pragma once

#include "cli/output.h"
#include "cli/recording.h"
#include "format/view.h"
#include "query/sources.h"

struct pattern {
	regex_t regex;
	bool is_set;
};

typedef ARRAY(struct label_rule) rule_list;

/* Starts zeroed. */
struct query {
	/* Filled by query_filter_options. */
	const char *from;
	const char *to;
	bool utc;
	rule_list rules;
	string_list modules;
	struct pattern focus;
	struct pattern ignore;
	/* Filled by query_table_options. */
	int by; /* enum breakdown_by, plus one; 0 if not given */
	uint64_t bucket_size;
	uint64_t limit;
	/* Filled by recording_options. */
	struct recording_choices recording;
	/* Filled by output_options. */
	struct outputs outputs;

	/* Filled by query_prepare(). */
	struct calendar calendar;
	struct range range;
	struct filter filter;
	struct view view; /* all but what it shows */
	char title[128];
	char *daemon_folder; /* if there is no input */
};

extern const struct cli_option query_filter_options[];
extern const struct cli_option query_table_options[];

/* These three return -1 to go on, or else the status to exit with. */

/* Checks the options against each other. Without -o, the output is a table on standard output. */
int query_prepare(struct query *query, const struct command *command,
		  const struct operands *inputs);
/* Reads a range, and logs what is wrong with it under the name of its `option`. */
int query_parse_range(const struct query *query, const struct command *command, const char *option,
		      const char *from, const char *to, struct range *ret);
/* For the input that a command reads when it is given none. */
int query_check_daemon_folder(const struct query *query);

/* The query's range and filters, for these paths. */
struct sources query_sources(const struct query *query, char *const *paths, size_t count);
/* Writes query->view to every output that it can, and logs those that it cannot. */
int query_write(const struct query *query);
void query_release(struct query *query);
