/*
 * The port of --listen. The daemon binds it and keeps it, so that clients wait while a pl-listen
 * that has died is replaced, but never accepts from it: it only answers that process's questions.
 */
#pragma once

#include <sys/socket.h>
#include <systemd/sd-event.h>

#include "base/net_messages.h"

struct listener;

/* Fills the reply's body, and returns its code. */
typedef int listener_handler(void *context, const struct message *question, struct buffer *reply);

/* "ADDR:PORT", where ADDR is a number, [IPv6], localhost, or nothing for every IPv4 address. */
int listener_parse_address(const char *text, struct sockaddr_storage *ret);

/* Logs where it listens, or why it cannot. */
int listener_new(sd_event *loop, const char *address, listener_handler *handler, void *context,
		 struct listener **ret);
/* Gives the process a moment to pass on what it has been told. */
void listener_free(struct listener *listener);

/* Tells it something unasked. It never waits: a process that does not read is replaced. */
void listener_tell(struct listener *listener, struct message *news);
