/* Tells the processes what events say of them. */
#pragma once

#include "collect/event/order.h"
#include "host/process/table.h"

/* Follows any event but a sample. */
void processes_apply(struct processes *table, const struct event *event);
/*
 * Starts on the files of some processes, and of all that want theirs, even where the mappings are
 * still waiting in `order`. Spoils `pids`.
 */
void processes_foresee(struct processes *table, const struct event_order *order, uint32_t *pids,
		       size_t count);

static inline struct moment event_moment(const struct event *event)
{
	return (struct moment){ event->pid, event->tid, event->time };
}

/* It borrows from the sample. */
struct sighting sample_sighting(const struct event *event);
