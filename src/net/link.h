/* The socket to the daemon, from which alone files come. Calls block; -EPIPE is its end. */
#pragma once

#include "base/net_messages.h"

#define LINK_SOCKET STDIN_FILENO

int link_send(int code, const void *body, size_t size);
int link_receive(struct message *message);

/* Asks the daemon to open one. Returns a descriptor, or a negative errno. */
int link_open(enum net_message what, uint32_t which);
/* Reads the whole of such a file. Returns -EBADMSG if it is empty, -EFBIG above `limit`. */
int link_read_file(int fd, size_t limit, struct buffer *ret);
