#include "base/channel.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"

union fd_control {
	struct cmsghdr header;
	char bytes[CMSG_LEN(sizeof(int))]; /* room for one, so that a peer cannot send more */
};

static ssize_t send_with_fd(int socket, struct iovec *parts, size_t count, int fd)
{
	union fd_control control = { .header = { sizeof(control.bytes), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr header = { .msg_iov = parts, .msg_iovlen = count };

	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control.bytes);
	}

	ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL));

	return sent < 0 ? last_error() : sent;
}

/* A descriptor is accepted only if the message has none; the kernel drops any other. */
static ssize_t receive_with_fd(int socket, struct iovec part, struct message *message, int flags)
{
	union fd_control control = { 0 };
	struct msghdr header = { .msg_iov = &part, .msg_iovlen = 1 };

	if (message->fd < 0) {
		header.msg_control = &control;
		header.msg_controllen = sizeof(control.bytes);
	}

	ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC));

	if (received <= 0)
		return received == 0 || errno == ECONNRESET ? -EPIPE : last_error();
	if (control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == sizeof(control.bytes))
		memcpy(&message->fd, CMSG_DATA(&control.header), sizeof(message->fd));
	if (message->fd < 0 && header.msg_flags & MSG_CTRUNC)
		message->lost_fd = true;
	return received;
}

void message_release(struct message *message)
{
	buffer_release(&message->body);
	closep(&message->fd);
	*message = EMPTY_MESSAGE;
}

/* What has yet to cross of the header, and of the body. */
static struct iovec header_left(struct message *message)
{
	size_t done = MIN(message->progress, sizeof(message->header));

	return (struct iovec){ (char *)&message->header + done, sizeof(message->header) - done };
}

static struct iovec body_left(struct message *message)
{
	size_t done = MAX(message->progress, sizeof(message->header)) - sizeof(message->header);

	return (struct iovec){ done ? message->body.data + done : message->body.data,
			       message->body.size - done };
}

int message_send(int socket, struct message *message)
{
	message->header = (struct message_header){ message->code, message->body.size };
	while (message->progress < sizeof(message->header) + message->body.size) {
		struct iovec parts[] = { header_left(message), body_left(message) };
		ssize_t sent = send_with_fd(socket, parts, 2, message->progress ? -1 : message->fd);

		if (sent < 0)
			return (int)sent;
		message->progress += sent;
	}
	return 0;
}

int message_receive(int socket, struct message *message, size_t max_size)
{
	while (message->progress < sizeof(message->header) + message->body.size) {
		bool in_header = message->progress < sizeof(message->header);
		ssize_t received = receive_with_fd(
			socket, in_header ? header_left(message) : body_left(message), message, 0);

		if (received < 0)
			return (int)received;
		message->progress += received;
		if (message->progress != sizeof(message->header))
			continue;
		if (message->header.size > max_size)
			return -EMSGSIZE;
		if (!buffer_extend(&message->body, message->header.size))
			return -ENOMEM;
		message->code = message->header.code;
	}
	return 0;
}

/* What an envelope says of its file. A zeroed one stands for any content. */
struct stamp {
	uint64_t size;
	uint64_t modified;
};

static int seal(int file, struct stamp stamp)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return last_error();

	CLEANUP(closep) int flap = ends[0];
	CLEANUP(closep) int envelope = ends[1];
	ssize_t sent = send_with_fd(flap, &(struct iovec){ &stamp, sizeof(stamp) }, 1, file);

	return sent < 0 ? (int)sent : take_fd(&envelope);
}

int envelope_seal(int file)
{
	return seal(file, (struct stamp){ 0 });
}

int envelope_seal_content(int file, uint64_t size, uint64_t modified)
{
	return seal(file, (struct stamp){ size, modified });
}

static bool has_changed(int file, struct stamp stamp)
{
	struct stat status;

	/* A user's FUSE mount lets others read an open file, but not ask for its status. */
	if (fstat(file, &status) < 0)
		return errno != EACCES;
	return (uint64_t)status.st_size != stamp.size ||
	       timespec_nanoseconds(status.st_mtim) != stamp.modified;
}

int envelope_peek(int envelope)
{
	struct stamp stamp = { 0 };
	CLEANUP(message_release) struct message inside = EMPTY_MESSAGE;
	ssize_t received = receive_with_fd(envelope, (struct iovec){ &stamp, sizeof(stamp) },
					   &inside, MSG_PEEK | MSG_DONTWAIT);

	if (received < 0)
		return (int)received;
	if (inside.fd < 0)
		return -EMFILE;
	return stamp.size && has_changed(inside.fd, stamp) ? -ESTALE : take_fd(&inside.fd);
}
