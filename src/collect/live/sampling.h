/* One run of a command that samples: its scope, COMMAND, signals and loop. */
#pragma once

#include "collect/live/child.h"
#include "collect/live/session.h"

typedef ARRAY(struct cgroup_rule) cgroup_rules;

struct sampling {
	/* The user's choices. The strings are borrowed. */
	struct sampler_options sampler;
	ARRAY(pid_t) pids;
	ARRAY(const char *) cgroups;
	cgroup_rules rules;
	ARRAY(const char *) processes;
	ARRAY(const char *) modules;
	const char *run_as;
	const char *stats;
	struct naming naming;

	sd_event *loop;
	struct child child;
	/* Called once, on SIGINT or SIGTERM, or when COMMAND exits. */
	void (*stop)(void *context);
	void *context;
	bool stopping;
	bool finished; /* the command sets this to end sampling_run */
};

/* Forks COMMAND, which may be NULL, and makes the loop. */
int sampling_launch(struct sampling *sampling, char **command);
struct session_options sampling_session_options(const struct sampling *sampling);
/* Handles one more signal in the loop. */
int sampling_on_signal(struct sampling *sampling, int signal, sd_event_signal_handler_t handler,
		       void *context);
int sampling_stop_on_hangup(struct sampling *sampling);
/* Whether the scope is only pids, so that there is nothing left to do once they have ended. */
bool sampling_ends_with_pids(const struct sampling *sampling);
/* Asked at the stop: whether the scope was COMMAND alone, and that came to its own end. */
bool sampling_saw_whole_run(const struct sampling *sampling);

/* Lets COMMAND go, and runs the loop until `finished`. Returns false if either fails. */
bool sampling_run(struct sampling *sampling);
void sampling_stop(struct sampling *sampling);
/* Writes the file of --stats, if there is one. */
int sampling_write_stats(const struct sampling *sampling, const struct session *session);

/* The status to exit with, after waiting for COMMAND if it is still running. */
int sampling_status(struct sampling *sampling, bool failed);
void sampling_release(struct sampling *sampling);
