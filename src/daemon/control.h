/*
 * The control socket, through which `pilotlight snapshot` reaches the daemon. Only the daemon's own
 * user, and root, may connect. A connection carries one packet each way: the request, and then
 * "ok PATH" or "error CAUSE".
 */
#pragma once

#include <limits.h>

#include "daemon/daemon.h"

#define DEFAULT_CONTROL_SOCKET "/run/pilotlight/control"

struct control;

/* Borrows the path. Returns -EADDRINUSE if another daemon has it. Does not log. */
int control_open(sd_event *loop, const char *path, struct daemon *daemon, struct control **ret);
void control_free(struct control *control);

/* The client's side: waits for a snapshot, and gives its path. Logs why it fails. */
int control_ask_snapshot(const char *path, char ret[static PATH_MAX]);
