/* Every known module, the helpers that serve them, and the bounds on what they hold. */
#pragma once

#include "host/image/module.h"

int modules_new(sd_event *loop, const struct modules_config *config, struct modules **ret);
/* Cancels what the helpers are doing, which wakes whatever waits for them. */
void modules_close(struct modules *registry);
/* Every reference to a module must have been dropped. */
void modules_free(struct modules *registry);

/*
 * Asks for new names, and lets go of what has been idle. Call it about once a second: everything
 * that expires, and every pause after a failure, goes by the clock that is passed in here.
 */
void modules_tick(struct modules *registry, uint64_t now);
