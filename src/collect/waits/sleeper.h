/* Has the opener copy the stack of a sleeping thread, which makes its sample a deferred one like
 * any. */
#pragma once

#include "collect/event/event.h"
#include "host/helper/helper.h"

/* Gives the event back. `error` is -ESTALE if the thread has run since it was sampled. */
typedef void sleeper_handler(void *context, struct event *event, int error);

/* Unless this fails, it holds the event until it calls `done`. */
int sleeper_copy(struct helper *opener, struct event *event, sleeper_handler *done, void *context);
