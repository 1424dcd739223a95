/* Messages, and the descriptors that go with them, over a Unix stream socket. */
#pragma once

#include "base/buffer.h"

struct message_header {
	int32_t code; /* of a request, its type; of a reply, 0 or a negative errno */
	uint32_t size;
};

/* A message on its way out or in. Start one as EMPTY_MESSAGE. */
struct message {
	int32_t code;
	struct buffer body;
	int fd;	      /* or -1 */
	bool lost_fd; /* one was sent, but there was no room to receive it */

	struct message_header header;
	size_t progress; /* bytes of header and body that have crossed */
};

#define EMPTY_MESSAGE ((struct message){ .fd = -1 })

/* Frees the body, closes the descriptor, and leaves the message empty. */
void message_release(struct message *message);

/*
 * These return 0 once the whole message has crossed. On a non-blocking socket, -EAGAIN asks to be
 * called again. A closed peer gives -EPIPE, and a body above `max_size` gives -EMSGSIZE.
 */
int message_send(int socket, struct message *message);
int message_receive(int socket, struct message *message, size_t max_size);

/*
 * An envelope is a socket with an open file waiting in it. The daemon holds and passes envelopes,
 * never the files: even close(2) can block for ever on a file of a stalled file system.
 */
int envelope_seal(int file);
/* The same, for a file that is of use only while it has this size and time of modification. */
int envelope_seal_content(int file, uint64_t size, uint64_t modified);
/* A new descriptor of the file inside, which stays there. -ESTALE if its content has changed. */
int envelope_peek(int envelope);
