#include "daemon/net_process.h"

#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <string.h>

#include "base/installed.h"
#include "base/log.h"
#include "binary/elf/notes.h"

#define START_PATIENCE (30 * SECOND)
#define MAX_FROM_NET (16 * KIB)

static int program = -1;

static int open_program(void)
{
	CLEANUP(freep) char *path = installed_helper(NET_PROGRAM);

	program = path ? open(path, O_PATH | O_CLOEXEC) : -1;
	return program >= 0 ? 0 : path ? last_error() : -ENOENT;
}

/* The first object is the program itself. */
static int append_build_id(struct dl_phdr_info *object, UNUSED size_t size, void *body)
{
	for (const Elf64_Phdr *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
		if (segment->p_type != PT_NOTE)
			continue;

		struct reader id = notes_find_build_id(
			reader_of((const void *)(object->dlpi_addr + segment->p_vaddr),
				  segment->p_memsz),
			segment->p_align);

		if (reader_left(&id) == NET_BUILD_ID_SIZE)
			buffer_append(body, reader_take(&id, NET_BUILD_ID_SIZE), NET_BUILD_ID_SIZE);
	}
	return 1;
}

int net_process_start(const char *role, int fd, struct spawned *ret)
{
	CLEANUP(buffer_release) struct buffer build_id = { 0 };
	struct spawned process = { 0 };
	char path[32];
	int r = program < 0 ? open_program() : 0;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", program);
	r = r ?: spawn_helper(path, &(struct role){ .name = role }, false, &process);
	if (r < 0)
		return r;
	dl_iterate_phdr(append_build_id, &build_id);
	r = message_send(process.socket, &(struct message){ NET_HELLO, build_id, fd });
	if (r < 0)
		net_process_end(&process, NULL);
	else
		*ret = process;
	return r;
}

void net_process_end(struct spawned *process, sd_event *loop)
{
	if (!process->pid)
		return;
	spawned_end(process, loop);
	*process = (struct spawned){ 0 };
}

static int await(const struct spawned *process, short event, uint64_t deadline)
{
	uint64_t now = clock_now();

	if (now >= deadline)
		return -ETIMEDOUT;
	poll(&(struct pollfd){ process->socket, event }, 1,
	     (int)((deadline - now) / MILLISECOND) + 1);
	return -EAGAIN;
}

int net_process_send(const struct spawned *process, struct message *message, uint64_t deadline)
{
	int r = message->body.failed ? -ENOMEM : -EAGAIN;

	while (r == -EAGAIN && (r = message_send(process->socket, message)) == -EAGAIN)
		r = await(process, POLLOUT, deadline);
	return r;
}

int net_process_receive(const struct spawned *process, struct message *message, uint64_t deadline)
{
	int r = -EAGAIN;

	while (r == -EAGAIN &&
	       (r = message_receive(process->socket, message, MAX_FROM_NET)) == -EAGAIN)
		r = await(process, POLLIN, deadline);
	return r;
}

int net_process_await_start(const struct spawned *process)
{
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;

	return net_process_receive(process, &reply, clock_now() + START_PATIENCE)
		       ?: MIN(reply.code, 0);
}

const char *net_process_failure(int error)
{
	switch (error) {
	case -ENOENT:
		return NET_PROGRAM " is not in libexec/pilotlight; install all of pilotlight";
	case -ENOEXEC:
		return NET_PROGRAM " is of another build; install the two together, and restart";
	case -EPIPE:
		return NET_PROGRAM " has died";
	default:
		return strerror(-error);
	}
}

int net_check_target(const struct upload_target *target, struct upload_check *ret)
{
	CLEANUP(message_release) struct message request = EMPTY_MESSAGE;
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;
	uint64_t deadline = clock_now() + START_PATIENCE;
	struct spawned process = { 0 };
	int r = net_process_start("upload", -1, &process) ?: net_process_await_start(&process);

	request.code = NET_CHECK;
	upload_target_append(&request.body, target);
	r = r ?: net_process_send(&process, &request, deadline);
	r = r ?: net_process_receive(&process, &reply, deadline);
	net_process_end(&process, NULL);

	struct reader body = reader_of(reply.body.data, reply.body.size);

	reader_copy(&body, ret, sizeof(*ret));
	if (r < 0 || body.failed)
		return log_error(r ?: -EPROTO, "cannot upload: %s",
				 net_process_failure(r ?: -EPROTO));
	ret->host[sizeof(ret->host) - 1] = ret->fault[sizeof(ret->fault) - 1] = '\0';
	return 0;
}
