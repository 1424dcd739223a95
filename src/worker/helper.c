#include "worker/helper.h"

#include "base/list.h"
#include "base/log.h"
#include "base/timer.h"
#include "worker/spawn.h"

#define MAX_REQUESTS 8192
#define MAX_QUEUED_BYTES (32 * MIB)
/* A helper that is only short of CPU gets its deadline this many more times. */
#define MAX_EXTENSIONS 4

struct request {
	struct list link;
	struct message message; /* its descriptor is borrowed */
	reply_handler *handler;
	void *context;
};

struct helper {
	sd_event *loop;
	const char *executable;
	const struct role *role;
	bool closed;

	pid_t pid;
	int socket; /* -1 while there is no process */
	sd_event_source *io;
	struct timer timer; /* the first request's deadline, or else the end of lingering */
	unsigned extensions;

	struct list requests; /* oldest first; the first `sent` are with the process */
	size_t count;
	size_t sent;
	size_t bytes;
	struct message reply;
};

static void restart_timer(struct helper *helper)
{
	uint64_t wait = helper->count ? helper->role->deadline : helper->role->linger;

	helper->extensions = 0;
	if (helper->socket >= 0)
		timer_set(&helper->timer, clock_now() + wait);
	else
		timer_set(&helper->timer, helper->count ? 0 : NEVER);
}

static void finish_first(struct helper *helper, struct message *reply)
{
	CLEANUP(freep)
	struct request *request = list_first(&helper->requests, struct request, link);

	list_remove(&request->link);
	helper->count--;
	helper->bytes -= request->message.body.size;
	buffer_release(&request->message.body);
	restart_timer(helper);
	request->handler(request->context, reply);
	message_release(reply);
}

static void fail_first(struct helper *helper, int error)
{
	finish_first(helper, &(struct message){ .code = error, .fd = -1 });
}

static void end_process(struct helper *helper)
{
	if (helper->socket < 0)
		return;
	helper->io = sd_event_source_disable_unref(helper->io);
	closep(&helper->socket);
	spawned_end(helper->closed ? NULL : helper->loop, helper->pid);
	message_release(&helper->reply);
	helper->sent = 0;
	list_for_each(struct request, request, &helper->requests, link)
		request->message.progress = 0;
	restart_timer(helper);
}

static void replace_process(struct helper *helper, int error)
{
	end_process(helper);
	if (!helper->count)
		return;
	log_warning(0, "the %s helper %s, and is replaced", helper->role->name,
		    error == -ETIMEDOUT ? "stalled" : "died");
	fail_first(helper, error);
}

/* A failure to send is left for on_io() to find, since the socket then hangs up. */
static void send_requests(struct helper *helper)
{
	size_t position = 0;
	int r = 0;

	list_for_each(struct request, request, &helper->requests, link) {
		if (position++ < helper->sent)
			continue;
		if (helper->sent == helper->role->pipeline)
			break;
		r = message_send(helper->socket, &request->message);
		if (r < 0)
			break;
		helper->sent++;
	}
	sd_event_source_set_io_events(helper->io, EPOLLIN | (r == -EAGAIN ? EPOLLOUT : 0));
}

static int on_io(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		 void *context)
{
	struct helper *helper = context;

	/* Bounded, because each reply may cause another request, and the loop has other work. */
	for (size_t i = 0; i < helper->role->pipeline; i++) {
		int r = message_receive(helper->socket, &helper->reply, helper->role->max_reply);

		if (r == -EAGAIN)
			break;
		if (r < 0 || !helper->sent || helper->reply.code > 0) {
			replace_process(helper, -EPIPE);
			return 0;
		}
		helper->sent--;
		finish_first(helper, &helper->reply);
	}
	send_requests(helper);
	return 0;
}

static int start_process(struct helper *helper)
{
	int r = spawn_helper(helper->executable, helper->role, &helper->pid, &helper->socket);

	if (r < 0)
		return log_error(r, "cannot start the %s helper from %s: %m", helper->role->name,
				 helper->executable);
	r = sd_event_add_io(helper->loop, &helper->io, helper->socket, EPOLLIN, on_io, helper);
	if (r < 0) {
		end_process(helper);
		return r;
	}
	restart_timer(helper);
	send_requests(helper);
	return 0;
}

static void on_timer(void *context)
{
	struct helper *helper = context;

	if (!helper->count) {
		end_process(helper);
	} else if (helper->socket < 0) {
		int r = start_process(helper);

		for (size_t left = r < 0 ? helper->count : 0; left > 0; left--)
			fail_first(helper, -EPIPE);
	} else if (helper->extensions++ < MAX_EXTENSIONS &&
		   !spawned_is_stuck(helper->pid, helper->socket)) {
		timer_set(&helper->timer, clock_now() + helper->role->deadline);
	} else {
		replace_process(helper, -ETIMEDOUT);
	}
}

int helper_new(sd_event *loop, const char *executable, const struct role *role, struct helper **ret)
{
	CLEANUP(freep) struct helper *helper = malloc(sizeof(*helper));

	if (!helper)
		return -ENOMEM;
	*helper = (struct helper){
		.loop = loop,
		.executable = executable,
		.role = role,
		.socket = -1,
		.reply = EMPTY_MESSAGE,
	};
	list_init(&helper->requests);

	int r = timer_init(&helper->timer, loop, on_timer, helper);

	if (r == 0)
		*ret = TAKE(helper);
	return r;
}

void helper_close(struct helper *helper)
{
	if (!helper)
		return;
	helper->closed = true;
	end_process(helper);
	while (helper->count)
		fail_first(helper, -ECANCELED);
}

void helper_free(struct helper *helper)
{
	helper_close(helper);
	if (helper)
		timer_release(&helper->timer);
	free(helper);
}

int helper_ask(struct helper *helper, enum request_type type, struct buffer *body, int envelope,
	       reply_handler *handler, void *context)
{
	CLEANUP(buffer_release) struct buffer taken = buffer_take(body);

	if (helper->closed)
		return -ECANCELED;
	if (helper->count >= MAX_REQUESTS || helper->bytes >= MAX_QUEUED_BYTES)
		return -ENOBUFS;

	struct request *request = taken.failed ? NULL : malloc(sizeof(*request));

	if (!request)
		return -ENOMEM;
	helper->bytes += taken.size;
	*request = (struct request){
		.message = { .code = type, .body = buffer_take(&taken), .fd = envelope },
		.handler = handler,
		.context = context,
	};
	list_append(&helper->requests, &request->link);
	if (helper->count++ == 0)
		restart_timer(helper);
	if (helper->socket >= 0)
		send_requests(helper);
	return 0;
}
