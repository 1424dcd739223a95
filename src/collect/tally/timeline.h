/*
 * Tallies for consecutive slices of time. A window and a snapshot are each a run of slices, so
 * taking one disturbs neither the other nor the samples that are still being finished.
 */
#pragma once

#include "collect/tally/tally.h"

struct time_slice {
	struct list link;
	uint64_t start;
	uint64_t end; /* NEVER for the last */
	bool sealed;  /* it has been given to a window, and takes no more samples */
	struct tally tally;
};

struct timeline {
	struct list slices; /* oldest first */
};

int timeline_init(struct timeline *timeline);
/* Says when the first slice starts, once the source knows. */
void timeline_begin(struct timeline *timeline, uint64_t time);
/* Accepts a zeroed one. */
void timeline_release(struct timeline *timeline);

/* Adds a stack to the slice of its time or, if that is sealed, to the first that is not. */
void timeline_add(struct timeline *timeline, const struct stack *stack);
/*
 * Spreads a credit evenly over the time from `from` to `to`. What falls in sealed slices goes to
 * the first that is not.
 */
void timeline_credit(struct timeline *timeline, struct credit credit, uint64_t from, uint64_t to);
/* Ends the last slice, and starts another. No sample after `time` may have been added. */
int timeline_cut(struct timeline *timeline, uint64_t time);
/* The memory that the last slice holds, in bytes. */
size_t timeline_footprint(const struct timeline *timeline);
/* No frame that it holds was added before this time. */
uint64_t timeline_holds_since(const struct timeline *timeline);
/* When the last slice started. */
uint64_t timeline_last_cut(const struct timeline *timeline);
/* Of the slices that ended before `time`, drops the sealed ones and joins the others. */
void timeline_forget(struct timeline *timeline, uint64_t time);
