/* Puts events in order of time. Those with equal times keep the order in which they came. */
#pragma once

#include "base/array.h"
#include "collect/event/event.h"

struct ordered_event {
	uint64_t time;
	uint64_t sequence;
	struct event *event;
};

/* A binary heap. A zeroed one is empty. */
struct event_order {
	ARRAY(struct ordered_event) heap;
	uint64_t sequence;
	size_t bytes;
};

/* Takes over the event, unless it fails with -ENOMEM. */
int event_order_push(struct event_order *order, struct event *event);
/* The earliest event, if it is from before `time`; otherwise NULL. */
struct event *event_order_pop(struct event_order *order, uint64_t time);
void event_order_release(struct event_order *order);
