/* Work that may block or take long, done in order on a thread, so that the event loop need not. */
#pragma once

#include <systemd/sd-event.h>

#include "base/list.h"

/* Embed one in a struct with all that the work needs. The loop leaves that alone until `done`. */
struct chore {
	struct list link;
	void (*work)(struct chore *chore); /* on the thread */
	void (*done)(struct chore *chore); /* afterwards, on the loop; it may free the chore */
};

struct chores;

int chores_new(sd_event *loop, struct chores **ret);
/* Finishes every chore first. */
void chores_free(struct chores *chores);

/* The caller bounds the queue. */
void chores_add(struct chores *chores, struct chore *chore);
