/*
 * A process of the net program. Its file is held open from the first use on, so an upgrade under a
 * running daemon changes nothing. A zeroed `struct spawned` is not running.
 */
#pragma once

#include <systemd/sd-event.h>

#include "base/net_messages.h"
#include "host/helper/spawn.h"

/* `role` is "upload" or "listen". `fd` is lent to it, or is -1. Its first message is a reply. */
int net_process_start(const char *role, int fd, struct spawned *ret);
/* Kills it, if it runs. `loop` may be NULL. */
void net_process_end(struct spawned *process, sd_event *loop);

/* These block, on any thread, and return -ETIMEDOUT at the deadline. */
int net_process_send(const struct spawned *process, struct message *message, uint64_t deadline);
int net_process_receive(const struct spawned *process, struct message *message, uint64_t deadline);
/* Waits for that first reply, and returns its code. */
int net_process_await_start(const struct spawned *process);

/* An error of any of these, with its remedy. */
const char *net_process_failure(int error);

/* Has a process of its own read the target's URL and protocol. Blocks; logs why it fails. */
int net_check_target(const struct upload_target *target, struct upload_check *ret);
