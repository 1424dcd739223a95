/* The names of a recording's threads, as of the latest event. Only so many are remembered. */
#pragma once

#include "base/hashmap.h"
#include "base/list.h"
#include "collect/event/event.h"

struct thread_names {
	struct hashmap by_tid;
	struct list by_use; /* least recent first */
};

void thread_names_init(struct thread_names *names);
void thread_names_release(struct thread_names *names);

/* COMM_SIZE bytes, padded with zeros, which last until the next change; or NULL. */
const char *thread_names_get(struct thread_names *names, uint32_t tid);
/* `name` is as above. NULL forgets the thread. */
void thread_names_set(struct thread_names *names, uint32_t tid, const char *name);

/* Learns from an event that gives a name, and gives any other the names of its time. */
void thread_names_apply(struct thread_names *names, struct event *event);
