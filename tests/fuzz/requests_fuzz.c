/*
 * A stream of messages, as it comes from a socket, served by the two workers that parse files. Each
 * request is about the same file of ours. The helpers that open files or connect are left out.
 */
#include <fcntl.h>
#include <sys/socket.h>

#include "fuzz.h"
#include "host/helper/role.h"

#define MAX_STREAM (16 * KIB) /* which a socket holds without a reader */

static void serve(const struct role *role, const struct message *request)
{
	CLEANUP(closep) int file = open(BUILD_DIR "/seeds/cfi/rules.lld", O_RDONLY | O_CLOEXEC);
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;
	struct reader body = reader_of(request->body.data, request->body.size);

	REQUIRE(file >= 0);
	if ((unsigned)request->code < REQUEST_TYPES && role->handlers[request->code])
		REQUIRE(role->handlers[request->code](&body, file, &reply) <= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(message_release) struct message request = EMPTY_MESSAGE;
	size_t limits[] = { MIN(size, MAX_STREAM) / 2, MIN(size, MAX_STREAM) }, sent = 0;
	int ends[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(limits); sent = limits[i++]) {
		int r;

		REQUIRE(write(ends[1], data + sent, limits[i] - sent) >= 0);
		while ((r = message_receive(ends[0], &request, MAX_STREAM)) == 0) {
			serve(&table_role, &request);
			serve(&name_role, &request);
			message_release(&request);
		}
		if (r != -EAGAIN)
			break;
	}
	close(ends[0]);
	close(ends[1]);
	return 0;
}
