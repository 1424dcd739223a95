/*
 * A process that waits for a file system cannot tell a slow one from a dead one, and everything
 * queued behind it waits too. So a helper has lanes, each a queue with a process of its own. Work
 * starts in the main lane. When that makes no progress for a moment, the requests for the device
 * in question move to a side lane, and the rest go on without them. A side lane can afford to be
 * patient; if it too gets nowhere, the device is put in quarantine and its requests all fail.
 * A side lane has little memory, so a request that needs more goes back to the main lane.
 *
 * A shortage of descriptors, memory or processes is no request's fault. The lane ends its process,
 * which has the limits that it was born with, and tries again after ever longer pauses.
 */
#include "host/helper/helper.h"

#include "base/list.h"
#include "base/log.h"
#include "base/timer.h"
#include "host/helper/budget.h"
#include "host/helper/spawn.h"

#define MAX_REQUESTS 8192 /* these two for each lane */
#define MAX_QUEUED_BYTES (32 * MIB)
#define LANES (1 + SIDE_LANES)
#define USUAL_PATIENCE (3 * SECOND)
/* These are in proportion to the patience. */
#define WATCH_INTERVAL(helper) ((helper)->patience / 20)
#define LONGEST_PAUSE(helper) ((helper)->patience / 4)
#define LONGEST_SHORTAGE(helper) ((helper)->patience * 2)

struct request {
	struct list link;
	struct message message; /* its descriptor is borrowed */
	uint64_t device;
	bool needs_main_lane;
	reply_handler *handler;
	void *context;
};

struct lane {
	struct helper *helper;
	uint64_t device; /* of a side lane */

	struct spawned process;
	bool is_ready; /* the process has said so */
	sd_event_source *io;
	struct timer timer;  /* the next look at the first request, or else the end of lingering */
	uint64_t busy_for;   /* the time that the first request has been watched */
	uint64_t silent_for; /* the last part of that, without progress */

	uint64_t short_since; /* when a shortage began; 0 once a request has been answered */
	uint64_t start_after;

	struct list requests; /* oldest first; the first `sent` are with the process */
	size_t count;
	size_t sent;
	size_t bytes;
	int send_error;
	struct message reply;
};

struct helper {
	sd_event *loop;
	const char *executable;
	const struct role *role;
	struct quarantine *quarantine;
	uint64_t patience;
	bool closed;
	uint64_t past_cpu_time;
	struct lane lanes[LANES]; /* the main one first */
};

#define for_each_lane(lane, helper) \
	for (struct lane *lane = (helper)->lanes; (lane) < (helper)->lanes + LANES; (lane)++)

static void restart_timer(struct lane *lane)
{
	uint64_t wait = lane->count ? WATCH_INTERVAL(lane->helper) : lane->helper->role->linger;

	lane->busy_for = lane->silent_for = 0;
	if (lane->process.socket >= 0)
		timer_set(&lane->timer, clock_now() + wait);
	else
		timer_set(&lane->timer, lane->count ? lane->start_after : NEVER);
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
	if (lane->process.socket < 0)
		return;
	lane->io = sd_event_source_disable_unref(lane->io);
	lane->helper->past_cpu_time += spawned_cpu_time(&lane->process);
	spawned_end(&lane->process, lane->helper->closed ? NULL : lane->helper->loop);
	lane->is_ready = false;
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

static void move(struct request *request, struct lane *from, struct lane *to)
{
	dequeue(from, request);
	enqueue(to, request);
}

/* Each pause is as long as the shortage has been. */
static void back_off(struct lane *lane)
{
	const struct helper *helper = lane->helper;
	uint64_t now = clock_now();

	if (!lane->short_since)
		lane->short_since = now;
	lane->start_after = now + CLAMP(now - lane->short_since, WATCH_INTERVAL(helper) / 4,
					LONGEST_PAUSE(helper));
	end_process(lane);
	restart_timer(lane);
}

/* `what` could not be done. The requests wait for the next try, but not for ever. */
static void suffer_shortage(struct lane *lane, const char *what, int error)
{
	const struct helper *helper = lane->helper;
	bool is_new = !lane->short_since;
	bool is_hopeless = error == -ENOENT || error == -EACCES || error == -ENOEXEC ||
			   (!is_new && lane->short_since + LONGEST_SHORTAGE(helper) < clock_now());

	if (is_new || is_hopeless)
		log_warning(error, "cannot %s the %s helper, and will try again: %m", what,
			    helper->role->name);
	back_off(lane);
	for (size_t left = is_hopeless ? lane->count : 0; left > 0; left--)
		fail(lane, first_of(lane), error == -EMFILE ? error : -EAGAIN);
}

/* A closed socket is left for on_io() to find, and any other failure for on_timer(). */
static void send_requests(struct lane *lane)
{
	size_t position = 0;
	int r = 0;

	if (lane->process.socket < 0)
		return;
	list_for_each(struct request, request, &lane->requests, link) {
		if (position++ < lane->sent)
			continue;
		if (lane->sent == lane->helper->role->pipeline)
			break;
		r = message_send(lane->process.socket, &request->message);
		if (r < 0)
			break;
		lane->sent++;
	}
	lane->send_error = r == -EAGAIN || r == -EPIPE || r == -ECONNRESET ? 0 : r;
	sd_event_source_set_io_events(lane->io, EPOLLIN | (r == -EAGAIN ? EPOLLOUT : 0));
}

/* The first request of a side lane may have failed only for its small share of memory. */
static void return_to_main_lane(struct lane *side)
{
	struct request *request = first_of(side);

	end_process(side);
	request->needs_main_lane = true;
	move(request, side, side->helper->lanes);
	send_requests(side->helper->lanes);
}

/* `r` is what came of receiving. */
static void take_reply(struct lane *lane, int r)
{
	struct message *reply = &lane->reply;
	bool is_aside = lane != lane->helper->lanes;

	if (r == 0 && !lane->is_ready && reply->code == HELPER_READY) {
		lane->is_ready = true;
		message_release(reply);
	} else if (!lane->is_ready) {
		suffer_shortage(lane, "start", r ?: -EPROTO);
	} else if (r == -ENOMEM || reply->lost_fd) {
		suffer_shortage(lane, "hear from", r ?: -EMFILE);
	} else if (is_aside && lane->sent && (r == -EPIPE || reply->code == -ENOMEM)) {
		return_to_main_lane(lane);
	} else if (r < 0 || !lane->sent || reply->code > 0) {
		replace_process(lane, "died", -EPIPE);
	} else if (reply->code == -EMFILE || reply->code == -ENFILE ||
		   reply->code == -ETOOMANYREFS) {
		suffer_shortage(lane, "open a file in", reply->code);
	} else {
		lane->short_since = 0;
		lane->sent--;
		finish(lane, first_of(lane), reply);
	}
}

static int on_io(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		 void *context)
{
	struct lane *lane = context;
	const struct role *role = lane->helper->role;

	lane->silent_for = 0;
	/* Bounded, because each reply may cause another request, and the loop has other work. */
	for (size_t i = 0; i < role->pipeline && lane->process.socket >= 0; i++) {
		int r = message_receive(lane->process.socket, &lane->reply, role->max_reply);

		if (r == -EAGAIN)
			break;
		take_reply(lane, r);
	}
	send_requests(lane);
	return 0;
}

static void start_process(struct lane *lane)
{
	const struct helper *helper = lane->helper;
	int r = spawn_helper(helper->executable, helper->role, lane != helper->lanes,
			     &lane->process);

	if (r == 0)
		r = sd_event_add_io(helper->loop, &lane->io, lane->process.socket, EPOLLIN, on_io,
				    lane);
	if (r < 0) {
		suffer_shortage(lane, "start", r);
		return;
	}
	restart_timer(lane);
	send_requests(lane);
}

static bool is_in_use(const struct lane *lane)
{
	return lane->count || lane->process.socket >= 0;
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
		if (request->device == side->device && !request->needs_main_lane)
			move(request, from, side);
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

	lane->busy_for += WATCH_INTERVAL(helper);
	if (helper->role->uses_network || spawned_made_progress(&lane->process))
		lane->silent_for = 0;
	else
		lane->silent_for += WATCH_INTERVAL(helper);
	timer_set(&lane->timer, clock_now() + WATCH_INTERVAL(helper));

	if (lane->silent_for >= helper->patience) {
		quarantine_add(helper->quarantine, first_of(lane)->device);
		replace_process(lane, "stalled", -EHOSTDOWN);
	} else if (lane->busy_for >= helper->role->deadline) {
		replace_process(lane, "took too long", -ETIMEDOUT);
	} else if (lane->silent_for && lane == helper->lanes && !first_of(lane)->needs_main_lane) {
		set_aside(helper);
	}
}

static void on_timer(void *context)
{
	struct lane *lane = context;

	fail_doomed(lane);
	if (!lane->count)
		end_process(lane);
	else if (lane->process.socket < 0)
		start_process(lane);
	else if (lane->send_error)
		suffer_shortage(lane, "write to", lane->send_error);
	else
		watch(lane);
}

int helper_new(sd_event *loop, const char *executable, const struct role *role,
	       struct quarantine *quarantine, struct helper **ret)
{
	struct helper *helper = malloc(sizeof(*helper));
	int r = 0;

	if (!helper)
		return -ENOMEM;
	*helper = (struct helper){ loop, executable, role, quarantine,
				   role->patience ?: USUAL_PATIENCE };
	for_each_lane(lane, helper) {
		*lane = (struct lane){ helper, .process.socket = -1, .reply = EMPTY_MESSAGE };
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

uint64_t helper_cpu_time(struct helper *helper)
{
	uint64_t time = helper->past_cpu_time;

	for_each_lane(lane, helper)
		if (lane->process.socket >= 0)
			time += spawned_cpu_time(&lane->process);
	return time;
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
