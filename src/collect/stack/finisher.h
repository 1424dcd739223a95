/*
 * Turns each sample into exactly one stack. Most are ready at once. The rest wait here for a
 * process's mappings, a file or a table, within bounds on memory and time; one that cannot wait
 * becomes a stack as it is, with the reason.
 */
#pragma once

#include "collect/stack/stack.h"

struct finisher {
	struct processes *processes;
	stack_sink *sink;
	void *context;
	struct list waiting; /* in order of arrival, and so nearly of time */
	size_t waiting_bytes;
	size_t step_bytes; /* of the stacks that libunwind has yet to see */
	struct frame frames[MAX_STACK_DEPTH];
	struct frame interleaved[MAX_STACK_DEPTH];
	struct frame expanded[MAX_STACK_DEPTH];
};

void finisher_init(struct finisher *finisher, struct processes *processes, stack_sink *sink,
		   void *context);

/* Takes over a sample. Every earlier event must have been applied to the processes. */
void finisher_add(struct finisher *finisher, struct event *event);

/* When the first of the waiting samples was taken, or NEVER. */
uint64_t finisher_earliest(const struct finisher *finisher);

/* These concern the waiting samples that were taken before `time`. */
bool finisher_is_waiting(const struct finisher *finisher, uint64_t time);
/* Ends their wait. */
void finisher_give_up(struct finisher *finisher, uint64_t time);
/* Shows them to another sink, as they stand, and leaves them waiting. */
void finisher_preview(struct finisher *finisher, uint64_t time, stack_sink *sink, void *context);
