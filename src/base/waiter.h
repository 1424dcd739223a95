/* Work that waits in a list until what it needs has arrived. */
#pragma once

#include "base/list.h"

struct waiter {
	struct list link;
	void (*wake)(struct waiter *waiter);
};

/* Wakes each once. A waiter may wait again, in this list too, or end any other's wait. */
static inline void waiters_wake(struct list *waiters)
{
	struct list woken;
	struct waiter *waiter;

	list_init(&woken);
	while (!list_empty(waiters))
		list_append(&woken, waiters->next);
	while ((waiter = list_first(&woken, struct waiter, link))) {
		list_remove(&waiter->link);
		waiter->wake(waiter);
	}
}
