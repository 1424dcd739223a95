/*
 * A process that waits for a file system cannot tell a slow one from a dead one, and everything
 * queued behind it waits too. So a helper has lanes, each a queue with a process of its own. Work
 * starts in the main lane. When that makes no progress for a moment, the requests for the device
 * in question move to a side lane, and the rest go on without them. A side lane can afford to be
 * patient; if it too gets nowhere, the device is put in quarantine and its requests all fail.
 */
#include "host/helper/helper.h"

#include "base/list.h"
#include "base/log.h"
#include "base/timer.h"
#include "host/helper/spawn.h"

#define MAX_REQUESTS 8192 /* these two for each lane */
#define MAX_QUEUED_BYTES (32 * MIB)
#define LANES 5
#define WATCH_INTERVAL (150 * MILLISECOND)
#define STALL_TIME (3 * SECOND)

struct request {
	struct list link;
	struct message message; /* its descriptor is borrowed */
	uint64_t device;
	reply_handler *handler;
	void *context;
};

struct lane {
	struct helper *helper;
	uint64_t device; /* of a side lane */

	pid_t pid;
	int socket; /* -1 while there is no process */
	sd_event_source *io;
	struct timer timer;  /* the next look at the first request, or else the end of lingering */
	uint64_t cpu_time;   /* of the process, at the last look */
	uint64_t busy_for;   /* the time that the first request has been watched */
	uint64_t silent_for; /* the last part of that, without progress */

	struct list requests; /* oldest first; the first `sent` are with the process */
	size_t count;
	size_t sent;
	size_t bytes;
	struct message reply;
};

struct helper {
	sd_event *loop;
	const char *executable;
	const struct role *role;
	struct quarantine *quarantine;
	bool closed;
	struct lane lanes[LANES]; /* the main one first */
};

#define for_each_lane(lane, helper) \
	for (struct lane *lane = (helper)->lanes; (lane) < (helper)->lanes + LANES; (lane)++)

static void restart_timer(struct lane *lane)
{
	uint64_t wait = lane->count ? WATCH_INTERVAL : lane->helper->role->linger;

	lane->busy_for = lane->silent_for = 0;
	if (lane->socket >= 0)
		timer_set(&lane->timer, clock_now() + wait);
	else
		timer_set(&lane->timer, lane->count ? 0 : NEVER);
}

/* The lane must not be empty. */
static struct request *first_of(struct lane *lane)
{
	return CONTAINER_OF(lane->requests.next, struct request, link);
}

static void enqueue(struct lane *lane, struct request *request)
{
	list_append(&lane->requests, &request->link);
	lane->bytes += request->message.body.size;
	if (lane->count++ == 0)
		restart_timer(lane);
}

static void dequeue(struct lane *lane, struct request *request)
{
	bool was_first = request == first_of(lane);

	list_remove(&request->link);
	lane->bytes -= request->message.body.size;
	lane->count--;
	if (was_first)
		restart_timer(lane);
}

static void finish(struct lane *lane, struct request *request, struct message *reply)
{
	dequeue(lane, request);
	buffer_release(&request->message.body);
	request->handler(request->context, reply);
	message_release(reply);
	free(request);
}

static void fail(struct lane *lane, struct request *request, int error)
{
	finish(lane, request, &(struct message){ .code = error, .fd = -1 });
}

static void end_process(struct lane *lane)
{
	if (lane->socket < 0)
		return;
	lane->io = sd_event_source_disable_unref(lane->io);
	closep(&lane->socket);
	spawned_end(lane->helper->closed ? NULL : lane->helper->loop, lane->pid);
	message_release(&lane->reply);
	lane->sent = 0;
	list_for_each(struct request, request, &lane->requests, link)
		request->message.progress = 0;
	restart_timer(lane);
}

/* `what` says what the process did, and `error` is for the request that it was working on. */
static void replace_process(struct lane *lane, const char *what, int error)
{
	end_process(lane);
	if (!lane->count)
		return;
	log_warning(0, "the %s helper %s, and is replaced", lane->helper->role->name, what);
	fail(lane, first_of(lane), error);
}

/* A failure to send is left for on_io() to find, since the socket then hangs up. */
static void send_requests(struct lane *lane)
{
	size_t position = 0;
	int r = 0;

	if (lane->socket < 0)
		return;
	list_for_each(struct request, request, &lane->requests, link) {
		if (position++ < lane->sent)
			continue;
		if (lane->sent == lane->helper->role->pipeline)
			break;
		r = message_send(lane->socket, &request->message);
		if (r < 0)
			break;
		lane->sent++;
	}
	sd_event_source_set_io_events(lane->io, EPOLLIN | (r == -EAGAIN ? EPOLLOUT : 0));
}

static int on_io(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		 void *context)
{
	struct lane *lane = context;
	const struct role *role = lane->helper->role;

	lane->silent_for = 0;
	/* Bounded, because each reply may cause another request, and the loop has other work. */
	for (size_t i = 0; i < role->pipeline; i++) {
		int r = message_receive(lane->socket, &lane->reply, role->max_reply);

		if (r == -EAGAIN)
			break;
		if (r < 0 || !lane->sent || lane->reply.code > 0) {
			replace_process(lane, "died", -EPIPE);
			return 0;
		}
		lane->sent--;
		finish(lane, first_of(lane), &lane->reply);
	}
	send_requests(lane);
	return 0;
}

static int start_process(struct lane *lane)
{
	const struct helper *helper = lane->helper;
	int r = spawn_helper(helper->executable, helper->role, &lane->pid, &lane->socket);

	if (r < 0)
		return log_error(r, "cannot start the %s helper from %s: %m", helper->role->name,
				 helper->executable);
	r = sd_event_add_io(helper->loop, &lane->io, lane->socket, EPOLLIN, on_io, lane);
	if (r < 0) {
		end_process(lane);
		return r;
	}
	restart_timer(lane);
	send_requests(lane);
	return 0;
}

static bool is_in_use(const struct lane *lane)
{
	return lane->count || lane->socket >= 0;
}

static struct lane *lane_for(struct helper *helper, uint64_t device)
{
	for (struct lane *side = helper->lanes + 1; side < helper->lanes + LANES; side++)
		if (is_in_use(side) && side->device == device)
			return side;
	return helper->lanes;
}

/* Moves the first request of the main lane aside, with all for its device, if a lane is free. */
static void set_aside(struct helper *helper)
{
	struct lane *from = helper->lanes, *side = from + 1;

	while (is_in_use(side))
		if (++side == from + LANES)
			return;
	log_debug(0, "the %s helper is held up, so another is started", helper->role->name);
	end_process(from);
	side->device = first_of(from)->device;
	list_for_each(struct request, request, &from->requests, link)
		if (request->device == side->device) {
			dequeue(from, request);
			enqueue(side, request);
		}
}

static bool is_doomed(const struct lane *lane, const struct request *request)
{
	return quarantine_has(lane->helper->quarantine, request->device);
}

/* Fails the requests for devices in quarantine, whichever helper found them out. */
static void fail_doomed(struct lane *lane)
{
	list_for_each(struct request, request, &lane->requests, link) {
		if (!is_doomed(lane, request))
			continue;
		if (request->message.progress)
			end_process(lane);
		fail(lane, request, -EHOSTDOWN);
	}
}

/* Time is counted in looks, so that a pause of the daemon's own is not held against a helper. */
static void watch(struct lane *lane)
{
	struct helper *helper = lane->helper;

	lane->busy_for += WATCH_INTERVAL;
	if (helper->role->uses_network ||
	    spawned_made_progress(lane->pid, lane->socket, &lane->cpu_time))
		lane->silent_for = 0;
	else
		lane->silent_for += WATCH_INTERVAL;
	timer_set(&lane->timer, clock_now() + WATCH_INTERVAL);

	if (lane->silent_for >= STALL_TIME) {
		quarantine_add(helper->quarantine, first_of(lane)->device);
		replace_process(lane, "stalled", -EHOSTDOWN);
	} else if (lane->busy_for >= helper->role->deadline) {
		replace_process(lane, "took too long", -ETIMEDOUT);
	} else if (lane->silent_for && lane == helper->lanes) {
		set_aside(helper);
	}
}

static void on_timer(void *context)
{
	struct lane *lane = context;

	fail_doomed(lane);
	if (!lane->count)
		end_process(lane);
	else if (lane->socket >= 0)
		watch(lane);
	else if (start_process(lane) < 0)
		for (size_t left = lane->count; left > 0; left--)
			fail(lane, first_of(lane), -EPIPE);
}

int helper_new(sd_event *loop, const char *executable, const struct role *role,
	       struct quarantine *quarantine, struct helper **ret)
{
	struct helper *helper = malloc(sizeof(*helper));
	int r = 0;

	if (!helper)
		return -ENOMEM;
	*helper = (struct helper){ loop, executable, role, quarantine };
	for_each_lane(lane, helper) {
		*lane = (struct lane){ helper, .socket = -1, .reply = EMPTY_MESSAGE };
		list_init(&lane->requests);
		if (r == 0)
			r = timer_init(&lane->timer, loop, on_timer, lane);
	}
	if (r < 0)
		helper_free(helper);
	else
		*ret = helper;
	return r;
}

void helper_close(struct helper *helper)
{
	if (!helper)
		return;
	helper->closed = true;
	for_each_lane(lane, helper) {
		end_process(lane);
		while (lane->count)
			fail(lane, first_of(lane), -ECANCELED);
	}
}

void helper_free(struct helper *helper)
{
	if (!helper)
		return;
	helper_close(helper);
	for_each_lane(lane, helper)
		timer_release(&lane->timer);
	free(helper);
}

int helper_ask_on(struct helper *helper, uint64_t device, enum request_type type,
		  struct buffer *body, int envelope, reply_handler *handler, void *context)
{
	CLEANUP(buffer_release) struct buffer taken = buffer_take(body);
	struct lane *lane = lane_for(helper, device);

	if (helper->closed)
		return -ECANCELED;
	if (quarantine_has(helper->quarantine, device))
		return -EHOSTDOWN;
	if (lane->count >= MAX_REQUESTS || lane->bytes >= MAX_QUEUED_BYTES)
		return -ENOBUFS;

	struct request *request = taken.failed ? NULL : malloc(sizeof(*request));

	if (!request)
		return -ENOMEM;
	*request = (struct request){
		.message = { .code = type, .body = buffer_take(&taken), .fd = envelope },
		.device = device,
		.handler = handler,
		.context = context,
	};
	enqueue(lane, request);
	send_requests(lane);
	return 0;
}
