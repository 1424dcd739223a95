/* Tells the processes what events say of them. */
#pragma once

#include "collect/event/event.h"
#include "host/process/table.h"

/* Follows any event but a sample. */
void processes_apply(struct processes *table, const struct event *event);
/* Starts on the file or the cgroup of an event that is still waiting to be put in order. */
void processes_foresee(struct processes *table, const struct event *event);

static inline struct moment event_moment(const struct event *event)
{
	return (struct moment){ event->pid, event->tid, event->time };
}

/* It borrows from the sample. */
struct sighting sample_sighting(const struct event *event);
