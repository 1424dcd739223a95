#include "net/link.h"

int link_send(int code, const void *body, size_t size)
{
	CLEANUP(message_release) struct message message = EMPTY_MESSAGE;

	message.code = code;
	if (size)
		buffer_append(&message.body, body, size);
	return message.body.failed ? -ENOMEM : message_send(LINK_SOCKET, &message);
}

int link_receive(struct message *message)
{
	return message_receive(LINK_SOCKET, message, NET_MAX_MESSAGE);
}

int link_open(enum net_message what, uint32_t which)
{
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;
	int r = link_send(what, &which, sizeof(which)) ?: link_receive(&reply) ?: reply.code;

	if (r < 0)
		return r;
	return reply.fd < 0 ? -EMFILE : take_fd(&reply.fd);
}

int link_read_file(int fd, size_t limit, struct buffer *ret)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	off_t size = lseek(fd, 0, SEEK_END);

	if (size < 0)
		return last_error();
	if (!size || (size_t)size > limit)
		return size ? -EFBIG : -EBADMSG;
	if (!buffer_extend(&bytes, size))
		return -ENOMEM;
	errno = EIO; /* for a short read */
	if (pread(fd, bytes.data, size, 0) != size)
		return last_error();
	*ret = buffer_take(&bytes);
	return 0;
}
