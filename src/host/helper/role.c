#include "host/helper/role.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "host/helper/budget.h"
#include "host/helper/confine.h"

#define LARGE_JOB (10 * MILLISECOND)

const struct role fetcher_role = {
	.name = "fetcher",
	.program = "pilotlight-fetcher",
	.privileged = true, /* until it has made its cache */
	.uses_network = true,
	.pipeline = 1,
	.deadline = 10 * MINUTE,
	.linger = 5 * SECOND,
};

static bool is_aside;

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

	errno = 0;

	int r = role->handlers[request->code](&body, MAX(file, -1), reply);

	/* A handler makes do without what does not fit, but the main lane has room for more. */
	if (is_aside && errno == ENOMEM)
		return -ENOMEM;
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
	int r = message_receive(HELPER_SOCKET, &request, role->max_request ?: MAX_REQUEST);
	uint64_t start = clock_now();

	if (r < 0)
		return r;
	r = request.lost_fd ? -EMFILE : handle(role, &request, &reply);
	if (r < 0)
		message_release(&reply);
	reply.code = r;
	*ret_duration = clock_now() - start;
	return message_send(HELPER_SOCKET, &reply);
}

static int serve(const struct role *role)
{
	int r = message_send(HELPER_SOCKET, &(struct message){ .code = HELPER_READY, .fd = -1 });

	while (r == 0) {
		uint64_t duration = 0;

		r = serve_one(role, &duration);
		if (duration > LARGE_JOB)
			malloc_trim(0); /* or its scaffolding would stay resident */
	}
	return r;
}

/* What is allocated counts. Code and mapped files do not: the kernel can take those pages back. */
static int limit_memory(const struct role *role)
{
	uint64_t total = budget_of_cgroup("/proc/self/cgroup", "/sys/fs/cgroup");
	uint64_t share = budget_share(total, role->name, is_aside);
	struct rlimit data;

	if (getrlimit(RLIMIT_DATA, &data) < 0)
		return last_error();
	data.rlim_cur = data.rlim_max = MIN(data.rlim_cur, share);
#ifdef __SANITIZE_ADDRESS__ /* which reserves terabytes */
	return 0;
#else
	return setrlimit(RLIMIT_DATA, &data) < 0 ? last_error() : 0;
#endif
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
	is_aside = getenv(HELPER_ASIDE);
	if ((!role->privileged || role->program) && limit_memory(role) < 0)
		return EXIT_FAILURE;
	if (!role->privileged && confine() < 0)
		return EXIT_FAILURE;
	/* Exit handlers, such as a sanitizer's, would need calls that are now forbidden. */
	_exit(serve(role) == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}
