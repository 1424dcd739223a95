#include "host/helper/role.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/helper/confine.h"

#define LARGE_JOB (10 * MILLISECOND)

static bool was_overwritten(int envelope)
{
	CLEANUP(closep) int file = envelope_peek(envelope);

	return file == -ESTALE;
}

static int handle(const struct role *role, const struct message *request, struct message *reply)
{
	struct reader body = reader_of(request->body.data, request->body.size);
	CLEANUP(closep) int file = request->fd < 0 ? -1 : envelope_peek(request->fd);

	if (request->code < 0 || request->code >= REQUEST_TYPES || !role->handlers[request->code])
		return -EOPNOTSUPP;
	/* A file that has been overwritten is as good as none: the worker may have kept enough. */
	if (request->fd >= 0 && file < 0 && file != -ESTALE)
		return file;

	int r = role->handlers[request->code](&body, MAX(file, -1), reply);

	if (file >= 0 && was_overwritten(request->fd))
		return -EBADF;
	if (r == 0 && reply->body.failed)
		return -ENOMEM;
	return r == 0 && reply->body.size > role->max_reply ? -EFBIG : r;
}

/* Waits for a request, and answers it. */
static int serve_one(const struct role *role, uint64_t *ret_duration)
{
	CLEANUP(message_release) struct message request = EMPTY_MESSAGE;
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;
	int r = message_receive(HELPER_SOCKET, &request, MAX_REQUEST);
	uint64_t start = clock_now();

	if (r < 0)
		return r;
	r = handle(role, &request, &reply);
	if (r < 0)
		message_release(&reply);
	reply.code = r;
	*ret_duration = clock_now() - start;
	return message_send(HELPER_SOCKET, &reply);
}

static int serve(const struct role *role)
{
	for (;;) {
		uint64_t duration = 0;
		int r = serve_one(role, &duration);

		if (r < 0)
			return r;
		if (duration > LARGE_JOB)
			malloc_trim(0); /* or its scaffolding would stay resident */
	}
}

int helper_run(const struct role *role)
{
	char name[COMM_SIZE];

	/* A service manager signals every process, but the last window still needs us. */
	signal(SIGTERM, SIG_IGN);
	signal(SIGUSR1, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	snprintf(name, sizeof(name), "pl-%s", role->name);
	prctl(PR_SET_NAME, name);
	closefrom(STDERR_FILENO + 1);
	if (!role->privileged && confine() < 0)
		return EXIT_FAILURE;
	/* Exit handlers, such as a sanitizer's, would need calls that are now forbidden. */
	_exit(serve(role) == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}

int helper_main(const char *role_name)
{
	static const struct role *const roles[] = { &opener_role, &table_role, &name_role,
						    &fetcher_role };

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (text_equal(roles[i]->name, role_name))
			return helper_run(roles[i]);
	return EXIT_FAILURE;
}
