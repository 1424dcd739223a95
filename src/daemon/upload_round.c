#include "daemon/upload_round.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A folder or a device would give more than its bytes. */
static int open_regular(int folder, const char *name, int flags)
{
	CLEANUP(closep)
	int fd = openat(folder, name, flags | O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return last_error();
	return S_ISREG(status.st_mode) ? take_fd(&fd) : S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
}

static int open_window(const struct upload_round *round, uint32_t place)
{
	CLEANUP(closep) int folder = open(round->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char name[STORED_NAME_SIZE];

	if (folder < 0)
		return last_error();
	stored_name(&round->windows.items[place], name);
	return open_regular(folder, name, O_NOFOLLOW);
}

/* It asks by number, so it can name no file but those of its order. */
static int open_for(const struct upload_round *round, const struct http_route *route,
		    const struct message *request)
{
	struct reader body = reader_of(request->body.data, request->body.size);
	uint32_t which = reader_u32(&body);

	if (request->code == NET_OPEN_WINDOW && which < round->windows.count)
		return open_window(round, which);
	if (request->code == NET_OPEN_CREDENTIAL && which < CREDENTIALS && route->files[which])
		return open_regular(AT_FDCWD, route->files[which], 0);
	return -EPROTO;
}

static int take_report(const struct message *reply, struct upload_report *report)
{
	if (reply->code < 0 || reply->body.size != sizeof(*report))
		return reply->code ?: -EPROTO;
	memcpy(report, reply->body.data, sizeof(*report));
	for (size_t i = 0; i < UPLOAD_MAX_AT_ONCE; i++)
		report->attempts[i].words[sizeof(report->attempts[i].words) - 1] = '\0';
	return report->attempt_count > UPLOAD_MAX_AT_ONCE ? -EPROTO : 0;
}

int upload_round_run(struct upload_round *round, const struct spawned *process)
{
	struct reader order = reader_of(round->order.body.data, round->order.body.size);

	reader_take(&order, sizeof(struct upload_order));

	struct http_route route = upload_target_read(&order).route;
	uint64_t deadline = clock_now() + UPLOAD_MAX_TIMEOUT + MINUTE;
	int r = net_process_send(process, &round->order, deadline);

	while (r == 0 && clock_now() < deadline) {
		CLEANUP(message_release) struct message request = EMPTY_MESSAGE;

		r = net_process_receive(process, &request, deadline);
		if (r < 0 || request.code <= 0)
			return r ?: take_report(&request, &round->report);

		CLEANUP(closep) int file = open_for(round, &route, &request);

		r = net_process_send(process,
				     &(struct message){ .code = MIN(file, 0), .fd = MAX(file, -1) },
				     deadline);
	}
	return r ?: -ETIMEDOUT;
}
