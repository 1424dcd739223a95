/*
 * A recording joined to a pipeline, on an event loop: what session.h is to live sampling. It needs
 * no privileges. Reading waits for the pipeline, so no stack or name is given up for want of time.
 */
#pragma once

#include "collect/perfdata/reader.h"
#include "collect/tally/collect.h"

/* Everything that it points to is borrowed. */
struct replay_options {
	struct perf_source source;
	const char *root;     /* of the recorded host's files; or NULL */
	struct naming naming; /* its debug folders may hold whole files too, as ~/.debug does */
	uint64_t from;	      /* only the samples from this wall time on */
	uint64_t to;	      /* and before this one, which may be NEVER */
	uint64_t step;	      /* no window with samples spans a multiple of this; or 0 */
	bool with_times;      /* give each sample LABEL_TIME */
	bool with_idle;	      /* the time between windows comes too, as windows without samples */

	/*
	 * Gets every sample once, in windows that come in order of time. A window ends at a step,
	 * or when it has grown large. There is at least one, even if there are no samples.
	 * A negative errno ends the replay.
	 */
	int (*on_window)(void *context, const struct perf_reader *reader,
			 const struct profile *profile);
	/*
	 * The last call, with 0 or an error that has been logged. If it is NULL, the loop exits
	 * with that. Neither may free the replay.
	 */
	void (*on_end)(void *context, int error);
	void *context;
};

struct replay;

/* The callbacks come from the loop. Logs why it fails. */
int replay_start(sd_event *loop, const struct replay_options *options, struct replay **ret);
void replay_free(struct replay *replay);
DEFINE_CLEANUP(struct replay *, replay_free)
