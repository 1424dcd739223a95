#include "base/timer.h"

#define ACCURACY_MICROSECONDS 500 /* sd-event's own default is a quarter of a second */

static int on_time(UNUSED sd_event_source *source, UNUSED uint64_t time, void *context)
{
	struct timer *timer = context;

	timer->fire(timer->context);
	return 0;
}

int timer_init(struct timer *timer, sd_event *loop, void (*fire)(void *context), void *context)
{
	*timer = (struct timer){ .fire = fire, .context = context };
	return sd_event_add_time(loop, &timer->source, CLOCK_MONOTONIC, UINT64_MAX,
				 ACCURACY_MICROSECONDS, on_time, timer);
}

void timer_set(struct timer *timer, uint64_t time)
{
	sd_event_source_set_time(timer->source,
				 time == NEVER ? UINT64_MAX : time / MICROSECOND + 1);
	sd_event_source_set_enabled(timer->source, SD_EVENT_ONESHOT);
}

void timer_release(struct timer *timer)
{
	timer->source = sd_event_source_disable_unref(timer->source);
}
