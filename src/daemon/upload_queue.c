/*
 * The windows on disk are the queue; only their names are held here. The first few make a batch,
 * which the helper cuts into requests and sends, one for each order. The helper saves the cursor
 * after every request that is settled, so a crash repeats at most the one that was in flight.
 * Nothing here blocks, or reads a window.
 */
#include "daemon/uploader.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/timer.h"
#include "host/helper/helper.h"

#define LONGEST_BACK_OFF MINUTE
#define LONGEST_RETRY_AFTER (15 * MINUTE)
#define MAX_UNCLEAR_TRIES 8
#define FINISH_PATIENCE (3 * SECOND)
/* These bound the helper's memory, and the order's size. */
#define MAX_BATCH_BYTES (8 * MIB)
#define MAX_BATCH_WINDOWS 10000

struct uploader {
	const char *folder;
	struct helper *helper;
	struct buffer target; /* as the helper reads it */
	char host[256];
	uint64_t window;
	size_t full_batch; /* windows */
	uint64_t max_age;

	stored_files queue;
	struct upload_cursor cursor;
	size_t batch; /* windows at the queue's head that are being sent, or 0 */
	bool batch_refused;
	bool is_sending;
	struct upload_stats stats;

	struct timer timer;
	uint64_t next_try;
	uint64_t server_ready; /* by its Retry-After */
	unsigned failures;     /* in a row */
	unsigned unclear_tries;

	bool is_finishing;
	struct timer finish_timer;
	void (*finished)(void *context);
	void *context;
};

DEFINE_CLEANUP(struct uploader *, uploader_free)

const char *upload_fate_name(enum upload_fate fate)
{
	static const char *const names[UPLOAD_FATES] = { "sent", "refused", "too_old", "deleted",
							 "unreadable" };

	return names[fate];
}

/* Takes windows off the queue's head. If there is a batch, they include it. */
static void dequeue(struct uploader *uploader, size_t count)
{
	stored_files *queue = &uploader->queue;

	uploader->cursor = (struct upload_cursor){ .done = queue->items[count - 1].time };
	uploader->batch = uploader->unclear_tries = 0;
	uploader->batch_refused = false;
	queue->count -= count;
	memmove(queue->items, queue->items + count, queue->count * sizeof(*queue->items));
}

static void drop_too_old(struct uploader *uploader)
{
	const stored_files *queue = &uploader->queue;
	uint64_t now = clock_read(CLOCK_REALTIME);
	size_t count = 0;

	while (count < queue->count && queue->items[count].time < now - MIN(now, uploader->max_age))
		count++;
	if (!count)
		return;
	/* Cut another way, the rest of a batch would repeat what has been sent of it. */
	if (uploader->cursor.requests)
		count = MAX(count, uploader->batch);
	log_warning(0, "%zu window%s too old to upload, and left out", count,
		    count == 1 ? " is" : "s are");
	uploader->stats.windows[UPLOAD_TOO_OLD] += count;
	dequeue(uploader, count);
}

/* The windows of the next batch, or 0 if it should wait for more. It never spans a long gap. */
static size_t next_batch(const struct uploader *uploader)
{
	const stored_files *queue = &uploader->queue;
	uint64_t span = uploader->full_batch * uploader->window, bytes = 0;

	for (size_t count = 0; count < queue->count; count++) {
		bytes += queue->items[count].size;
		if (count && (queue->items[count].time - queue->items[0].time >= span ||
			      bytes > MAX_BATCH_BYTES))
			return count;
		if (count + 1 == uploader->full_batch)
			return count + 1;
	}
	return uploader->is_finishing ? queue->count : 0;
}

static void stop_trying(struct uploader *uploader)
{
	uploader->next_try = NEVER;
	timer_set(&uploader->finish_timer, 0);
}

/* The jitter keeps a fleet from coming back all at once. */
static void back_off(struct uploader *uploader, uint64_t retry_after, const char *cause)
{
	uint64_t now = clock_now();
	uint64_t first = MIN(uploader->window / 4, SECOND);
	uint64_t most = MIN(first << MIN(uploader->failures, 16), LONGEST_BACK_OFF);
	uint64_t jitter = hash_bytes(&now, sizeof(now)) % (most / 2 + 1);

	uploader->failures++;
	uploader->stats.retries++;
	uploader->server_ready = now + MIN(retry_after, LONGEST_RETRY_AFTER);
	uploader->next_try = MAX(uploader->server_ready, now + most / 2) + jitter;
	if (!uploader->is_finishing) {
		log_warning(0, "cannot upload to %s: %s; trying again in %.1f s", uploader->host,
			    cause, (double)(uploader->next_try - now) / SECOND);
		return;
	}
	log_warning(0, "cannot upload to %s: %s; the next start will try again", uploader->host,
		    cause);
	stop_trying(uploader);
}

static void end_batch(struct uploader *uploader, const struct upload_report *report)
{
	uint64_t *windows = uploader->stats.windows;
	size_t deleted = MIN(report->deleted, uploader->batch);
	size_t unreadable = MIN(report->unreadable, uploader->batch - deleted);
	char name[STORED_NAME_SIZE];

	stored_name(uploader->queue.items, name);
	if (deleted)
		log_warning(0, "windows from %s on were deleted before they could be uploaded",
			    name);
	if (unreadable)
		log_warning(report->read_error,
			    "cannot read %s%s for uploading: %m; it is left out",
			    uploader->batch > 1 ? "a window of the batch from " : "", name);
	windows[UPLOAD_DELETED] += deleted;
	windows[UPLOAD_UNREADABLE] += unreadable;
	windows[uploader->batch_refused ? UPLOAD_REFUSED : UPLOAD_SENT] +=
		uploader->batch - deleted - unreadable;
	dequeue(uploader, uploader->batch);
}

static void on_settled(struct uploader *uploader, const struct upload_report *report)
{
	char name[STORED_NAME_SIZE];

	stored_name(uploader->queue.items, name);
	if (report->outcome.verdict == PUSH_REFUSED) {
		(void)log_error(0, "%s refused %s, which is not sent again: %s", uploader->host,
				name, report->outcome.words);
		uploader->batch_refused = true;
	} else if (report->bytes) {
		if (uploader->failures)
			log_info("uploads to %s work again", uploader->host);
		uploader->stats.bytes_sent += report->bytes;
	}
	if (report->cursor_error)
		log_warning(report->cursor_error,
			    "cannot write " CURSOR_NAME ": %m; a restart would send windows again");
	if (report->bytes)
		uploader->failures = uploader->unclear_tries = 0;
	uploader->cursor = report->cursor;
	if (!report->cursor.batch_end)
		end_batch(uploader, report);
}

/* The batch itself may be the cause, so it must not hold up the queue for ever. */
static void on_helper_failed(struct uploader *uploader, int error)
{
	if (++uploader->unclear_tries >= MAX_UNCLEAR_TRIES)
		end_batch(uploader, &(struct upload_report){ .unreadable = uploader->batch,
							     .read_error = error });
	else
		back_off(uploader, 0, error == -EPIPE ? "the helper died" : strerror(-error));
}

static void on_report(void *context, struct message *reply)
{
	struct uploader *uploader = context;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct upload_report report;

	if (reply->code == -ECANCELED)
		return;
	reader_copy(&body, &report, sizeof(report));
	report.outcome.words[sizeof(report.outcome.words) - 1] = '\0';
	uploader->is_sending = false;
	if (body.failed) {
		on_helper_failed(uploader, reply->code ?: -EPROTO);
	} else if (report.outcome.verdict == PUSH_ACCEPTED ||
		   report.outcome.verdict == PUSH_REFUSED) {
		on_settled(uploader, &report);
	} else {
		uploader->unclear_tries += report.outcome.verdict == PUSH_UNCLEAR;
		back_off(uploader, report.retry_after, report.outcome.words);
	}
	timer_set(&uploader->timer, 0);
}

static int send_order(struct uploader *uploader)
{
	struct upload_order order = { uploader->cursor,
				      uploader->unclear_tries + 1 >= MAX_UNCLEAR_TRIES };
	struct buffer body = { 0 };

	buffer_append(&body, &order, sizeof(order));
	buffer_append(&body, uploader->target.data, uploader->target.size);
	buffer_append(&body, uploader->queue.items, uploader->batch * sizeof(struct stored_file));
	return helper_ask(uploader->helper, REQUEST_UPLOAD, &body, -1, on_report, uploader);
}

/* Does whatever is due. It may be called at any time. */
static void proceed(void *context)
{
	struct uploader *uploader = context;

	if (uploader->is_sending)
		return;
	drop_too_old(uploader);
	uploader->batch = uploader->batch ?: next_batch(uploader);
	if (!uploader->batch) {
		if (uploader->is_finishing)
			stop_trying(uploader);
		return;
	}
	if (clock_now() >= uploader->next_try) {
		int r = send_order(uploader);

		uploader->is_sending = r == 0;
		if (r == 0)
			return;
		back_off(uploader, 0, strerror(-r));
	}
	timer_set(&uploader->timer, uploader->next_try);
}

static void on_finished(void *context)
{
	struct uploader *uploader = context;

	uploader->next_try = NEVER;
	if (uploader->finished)
		TAKE(uploader->finished)(uploader->context);
}

static int resume(struct uploader *uploader, const char *folder, const stored_files *found)
{
	int r = upload_cursor_load(folder, &uploader->cursor);

	if (r < 0)
		log_warning(0, "cannot use %s/" CURSOR_NAME ": %s; windows may be uploaded again",
			    folder,
			    r == -EBADMSG ? "it is damaged, or of another version" : strerror(-r));
	/* Windows written since then have earlier names than some that were sent. */
	if (uploader->cursor.done > clock_read(CLOCK_REALTIME)) {
		log_warning(0, "the clock has been set back; windows may be uploaded again");
		uploader->cursor = (struct upload_cursor){ 0 };
	}
	for (size_t i = 0; i < found->count; i++) {
		struct stored_file file = found->items[i];

		if (file.kind != STORED_WINDOW || file.time <= uploader->cursor.done)
			continue;
		if (array_push(&uploader->queue, file) < 0)
			return -ENOMEM;
		uploader->batch += file.time <= uploader->cursor.batch_end &&
				   uploader->batch < MAX_BATCH_WINDOWS;
	}
	return 0;
}

int uploader_configure(struct uploader *uploader, const struct upload_options *options,
		       uint64_t window)
{
	CLEANUP(buffer_release) struct buffer target = { 0 };
	const char *host;
	int host_length = http_url_host(options->target.route.url, &host);

	upload_target_append(&target, uploader->folder, &options->target);
	if (target.failed)
		return log_error(-ENOMEM, "cannot configure uploads: %m");
	buffer_release(&uploader->target);
	uploader->target = buffer_take(&target);
	snprintf(uploader->host, sizeof(uploader->host), "%.*s", host_length, host);
	uploader->window = window;
	uploader->full_batch =
		CLAMP((options->interval + window - 1) / window, 1, MAX_BATCH_WINDOWS);
	uploader->max_age = options->max_age;
	uploader->next_try = uploader->server_ready; /* whatever failed may have been put right */
	timer_set(&uploader->timer, 0);
	return 0;
}

int uploader_new(sd_event *loop, const char *folder, const stored_files *found,
		 struct uploader **ret)
{
	CLEANUP(uploader_freep) struct uploader *uploader = calloc(1, sizeof(*uploader));
	int r = uploader ? helper_new(loop, OWN_EXECUTABLE, &upload_role, NULL, &uploader->helper)
			 : -ENOMEM;

	r = r ?: timer_init(&uploader->timer, loop, proceed, uploader);
	r = r ?: timer_init(&uploader->finish_timer, loop, on_finished, uploader);
	r = r ?: resume(uploader, folder, found);
	if (r < 0)
		return log_error(r, "cannot start uploading: %m");
	uploader->folder = folder;
	*ret = TAKE(uploader);
	return 0;
}

void uploader_free(struct uploader *uploader)
{
	if (!uploader)
		return;
	helper_free(uploader->helper);
	timer_release(&uploader->timer);
	timer_release(&uploader->finish_timer);
	buffer_release(&uploader->target);
	free(uploader->queue.items);
	free(uploader);
}

void uploader_add(struct uploader *uploader, const struct stored_file *window)
{
	if (array_push(&uploader->queue, *window) < 0) {
		(void)log_error(-ENOMEM, "cannot queue a window for uploading: %m");
		uploader->stats.windows[UPLOAD_UNREADABLE]++;
	}
	timer_set(&uploader->timer, 0);
}

void uploader_finish(struct uploader *uploader, void (*done)(void *context), void *context)
{
	uint64_t deadline = clock_now() + FINISH_PATIENCE;

	uploader->is_finishing = true;
	uploader->finished = done;
	uploader->context = context;
	/* Our own back-off is cut short, but not a wait that the server asked for. */
	uploader->next_try = uploader->server_ready;
	timer_set(&uploader->finish_timer, uploader->next_try < deadline ? deadline : 0);
	timer_set(&uploader->timer, 0);
}

struct upload_stats uploader_stats(const struct uploader *uploader)
{
	struct upload_stats stats = uploader->stats;

	stats.queued = uploader->queue.count;
	stats.oldest_queued = stats.queued ? uploader->queue.items[0].time : 0;
	for (size_t i = 0; i < stats.queued; i++)
		stats.queued_bytes += uploader->queue.items[i].size;
	return stats;
}
