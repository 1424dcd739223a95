/*
 * Taking a profile out of a pipeline. A collection waits for the events of its time to go through,
 * then for their stacks to be finished, then for names. When its patience runs out, what is left
 * appears as incomplete, or as module+offset.
 */
#pragma once

#include "collect/tally/pipeline.h"

struct collection_request {
	/*
	 * A window holds every sample since the last window, and no sample is in two. Otherwise
	 * this is a snapshot, which holds the slices that overlap the last `span`, and changes
	 * nothing.
	 */
	bool is_window;
	uint64_t span;
	uint64_t patience;
	uint64_t wall_end; /* just past, to end there or as soon after as can still be done; or 0 */
	/* The profile is borrowed; NULL if memory ran out. The pipeline must outlive the call. */
	void (*done)(void *context, const struct profile *profile);
	void *context;
	/*
	 * With this, a large snapshot is made in short steps, and is never whole in memory. After
	 * each but the last, it takes the samples out of the profile; or returns false, to be asked
	 * again.
	 */
	bool (*take_part)(void *context, struct profile *profile);
};

/* Collects up to `time`, which no event sent on has passed. pipeline_advance calls `done`. */
int collection_start(struct pipeline *pipeline, const struct collection_request *request,
		     uint64_t time);

/* Lets the timeline forget what ended before `time`, as far as no collection needs it. */
void collections_forget(struct pipeline *pipeline, uint64_t time);
