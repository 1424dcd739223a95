/* A one-shot timer on an sd-event loop, in the nanoseconds of base/clock.h. */
#pragma once

#include <systemd/sd-event.h>

#include "base/clock.h"
#include "base/macros.h"

struct timer {
	sd_event_source *source;
	void (*fire)(void *context);
	void *context;
};

/* The timer starts unset, and must not move. */
int timer_init(struct timer *timer, sd_event *loop, void (*fire)(void *context), void *context);
/* Replaces the earlier setting. NEVER unsets it. */
void timer_set(struct timer *timer, uint64_t time);
/* Accepts a zeroed timer. */
void timer_release(struct timer *timer);
