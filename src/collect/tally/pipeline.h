/*
 * Everything between a source of events and a profile:
 *
 *	events -> in order of time -> processes -> finished stacks -> filter -> timeline
 *
 * It knows nothing of where the events come from. collect.h takes profiles out of it.
 */
#pragma once

#include "collect/event/order.h"
#include "collect/stack/finisher.h"
#include "collect/tally/filter.h"
#include "collect/tally/timeline.h"
#include "collect/waits/ledger.h"
#include "host/image/registry.h"

struct pipeline_options {
	struct modules_config modules;
	struct stack_filter filter;
};

/* Sees each event but a sample once it has been applied, and each stack that the filter keeps. */
struct pipeline_tap {
	void (*event)(void *context, const struct event *event);
	stack_sink *stack;
	void *context;
};

struct pipeline;

/* What takes profiles out of a pipeline. */
struct pipeline_collector {
	void (*poll)(struct pipeline *pipeline); /* after each advance */
	void (*cancel)(struct pipeline *pipeline);
};

struct pipeline {
	struct stack_filter filter;
	struct event_order order;
	struct modules *modules;
	struct processes processes;
	struct finisher finisher;
	struct timeline timeline;
	struct ledger *ledger; /* the source makes one if it has waits, and the pipeline frees it */
	struct list collections;
	const struct pipeline_collector *collector; /* set once there have been any */
	uint64_t window_start;			    /* of the next */

	/* The source sets these. */
	uint64_t period;
	const char *measure;  /* what periods count; NULL for nanoseconds of CPU time */
	uint64_t wall_offset; /* from the events' clock */
	struct kernel_parts kernel_parts;
	stack_sink *observer; /* sees each stack before the filter; or NULL */
	void *observer_context;
	struct pipeline_tap tap; /* or zeroed */
	bool has_warned_of_tap;

	uint64_t time; /* every event before this has gone through */
	struct sample_stats stats;
	uint64_t lost_records;
};

int pipeline_new(sd_event *loop, const struct pipeline_options *options, struct pipeline **ret);
/* Cancels all work. After this, the source can be freed, and then the pipeline. */
void pipeline_close(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);

/* Takes over an event, which may come out of order. */
void pipeline_push(struct pipeline *pipeline, struct event *event);
/* Sends on the events before `time`. The source promises that no more of them will come. */
void pipeline_send_on(struct pipeline *pipeline, uint64_t time);
/* The same, and then does what was waiting for that time. */
void pipeline_advance(struct pipeline *pipeline, uint64_t time);
/* Whether anything waits for a helper, or for time to advance. */
bool pipeline_is_waiting(const struct pipeline *pipeline);
/* Housekeeping, for about once a second. */
void pipeline_tick(struct pipeline *pipeline, uint64_t now);
