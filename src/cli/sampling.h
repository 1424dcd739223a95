/* What the commands that sample share: their options, COMMAND, signals and loop. */
#pragma once

#include "cli/child.h"
#include "cli/naming.h"
#include "collect/live/session.h"

typedef ARRAY(struct cgroup_rule) rule_list;

struct sampling {
	/* Filled by the tables below, except `frequency`, whose default is each command's own. */
	struct sampler_options sampler;
	pid_list pids;
	string_list cgroups;
	rule_list rules;
	string_list processes;
	string_list modules;
	const char *run_as;
	const char *stats;
	struct naming naming; /* filled by the tables of naming.h */

	sd_event *loop;
	struct child child;
	/* Called once, on SIGINT or SIGTERM, or when COMMAND exits. */
	void (*stop)(void *context);
	void *context;
	bool stopping;
	bool finished; /* the command sets this to end sampling_run */
};

extern const struct cli_option scope_options[];
extern const struct cli_option sampling_options[];
extern const struct cli_option host_options[];

/* Checks all that can be checked early, forks COMMAND, and makes the loop. Returns -1, or an exit
 * status. */
int sampling_prepare(struct sampling *sampling, const struct command *command,
		     const struct operands *operands);
/* Three of its steps, for a command that takes no samples. `command` may be NULL. */
int sampling_check_options(const struct sampling *sampling, const struct command *command);
int sampling_check_operands(const struct sampling *sampling, const struct command *command,
			    const struct operands *operands);
int sampling_launch(struct sampling *sampling, char **command);
struct session_options sampling_session_options(const struct sampling *sampling);
/* Handles one more signal in the loop. */
int sampling_on_signal(struct sampling *sampling, int signal, sd_event_signal_handler_t handler,
		       void *context);
int sampling_stop_on_hangup(struct sampling *sampling);
/* Whether the scope is only pids, so that there is nothing left to do once they have ended. */
bool sampling_ends_with_pids(const struct sampling *sampling);

/* Lets COMMAND go, and runs the loop until `finished`. Returns false if either fails. */
bool sampling_run(struct sampling *sampling);
void sampling_stop(struct sampling *sampling);
/* Writes the file of --stats, if there is one. */
int sampling_write_stats(const struct sampling *sampling, const struct session *session);

/* The status to exit with, after waiting for COMMAND if it is still running. */
int sampling_status(struct sampling *sampling, bool failed);
void sampling_release(struct sampling *sampling);
