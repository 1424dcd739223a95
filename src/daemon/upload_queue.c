/*
 * The windows on disk are the queue; only their names are held here. The first few make a batch,
 * which pl-upload cuts into requests and sends, a round of them for each order.
 */
#include "daemon/upload_queue.h"

#include <string.h>

#include "base/hash.h"
#include "base/log.h"

#define LONGEST_BACK_OFF MINUTE
#define LONGEST_RETRY_AFTER (15 * MINUTE)
#define MAX_UNCLEAR_TRIES 8
/* These bound the memory of pl-upload. */
#define MAX_BATCH_BYTES (8 * MIB)
#define MAX_BATCH_WINDOWS 10000

const char *upload_fate_name(enum upload_fate fate)
{
	static const char *const names[UPLOAD_FATES] = { "sent", "refused", "too_old", "deleted",
							 "unreadable" };

	return names[fate];
}

/* Takes windows off the head. If there is a batch, they include it. */
static void dequeue(struct upload_queue *queue, size_t count)
{
	stored_files *windows = &queue->windows;

	queue->cursor = (struct upload_cursor){ .done = windows->items[count - 1].time };
	queue->batch = queue->unclear_tries = queue->deaths = 0;
	queue->batch_refused = false;
	windows->count -= count;
	memmove(windows->items, windows->items + count, windows->count * sizeof(*windows->items));
}

static void drop_too_old(struct upload_queue *queue, uint64_t wall)
{
	const stored_files *windows = &queue->windows;
	size_t count = 0;

	while (count < windows->count &&
	       windows->items[count].time < wall - MIN(wall, queue->max_age))
		count++;
	if (!count)
		return;
	/* Cut another way, the rest of a batch would repeat what has been sent of it. */
	if (queue->cursor.progress.settled || queue->cursor.progress.ahead)
		count = MAX(count, queue->batch);
	log_warning(0, "%zu window%s too old to upload, and left out", count,
		    count == 1 ? " is" : "s are");
	queue->stats.windows[UPLOAD_TOO_OLD] += count;
	dequeue(queue, count);
}

/* The windows of the next batch, or 0 if it should wait for more. It never spans a long gap. */
static size_t next_batch(const struct upload_queue *queue)
{
	const stored_files *windows = &queue->windows;
	uint64_t span = queue->full_batch * queue->window, bytes = 0;

	for (size_t count = 0; count < windows->count; count++) {
		bytes += windows->items[count].size;
		if (count && (windows->items[count].time - windows->items[0].time >= span ||
			      bytes > MAX_BATCH_BYTES))
			return count;
		if (count + 1 == queue->full_batch)
			return count + 1;
	}
	return queue->is_finishing || queue->is_paused ? windows->count : 0;
}

bool upload_queue_next(struct upload_queue *queue, uint64_t wall, struct upload_order *ret)
{
	drop_too_old(queue, wall);
	queue->batch = queue->batch ?: next_batch(queue);
	if (!queue->batch)
		return false;

	uint64_t last = queue->windows.items[queue->batch - 1].time;

	if (queue->cursor.batch_end != last)
		queue->cursor = (struct upload_cursor){ queue->cursor.done, last };
	*ret = (struct upload_order){ queue->cursor.progress, queue->windows.items[0].time, last,
				      queue->batch };
	return true;
}

/* The jitter keeps a fleet from coming back all at once. */
static void back_off(struct upload_queue *queue, uint64_t retry_after, const char *cause,
		     uint64_t now)
{
	uint64_t first = MIN(queue->window / 4, SECOND);
	uint64_t most = MIN(first << MIN(queue->failures, 16), LONGEST_BACK_OFF);
	uint64_t jitter = hash_bytes(&now, sizeof(now)) % (most / 2 + 1);

	queue->failures++;
	queue->server_ready = now + MIN(retry_after, LONGEST_RETRY_AFTER);
	queue->next_try = MAX(queue->server_ready, now + most / 2) + jitter;
	if (!queue->is_finishing) {
		log_warning(0, "cannot upload to %s: %s; trying again in %.1f s", queue->host,
			    cause, (double)(queue->next_try - now) / SECOND);
		return;
	}
	log_warning(0, "cannot upload to %s: %s; the next start will try again", queue->host,
		    cause);
	queue->next_try = NEVER;
}

static void end_batch(struct upload_queue *queue, size_t deleted, size_t unreadable, int read_error)
{
	uint64_t *fates = queue->stats.windows;
	char name[STORED_NAME_SIZE];

	deleted = MIN(deleted, queue->batch);
	unreadable = MIN(unreadable, queue->batch - deleted);
	stored_name(queue->windows.items, name);
	if (deleted)
		log_warning(0, "windows from %s on were deleted before they could be uploaded",
			    name);
	if (unreadable)
		log_warning(read_error, "cannot read %s%s for uploading: %m; it is left out",
			    queue->batch > 1 ? "a window of the batch from " : "", name);
	fates[UPLOAD_DELETED] += deleted;
	fates[UPLOAD_UNREADABLE] += unreadable;
	fates[queue->batch_refused ? UPLOAD_REFUSED : UPLOAD_SENT] +=
		queue->batch - deleted - unreadable;
	dequeue(queue, queue->batch);
	queue->cursor_moved = true;
}

/* That request is never sent again. */
static void settle(struct upload_queue *queue, const struct upload_attempt *attempt)
{
	struct upload_progress *progress = &queue->cursor.progress;
	char name[STORED_NAME_SIZE];

	if (attempt->verdict == VERDICT_WARNED)
		log_warning(0, "%s took an upload, and warns: %s", queue->host, attempt->words);
	if (attempt->verdict == VERDICT_ACCEPTED || attempt->verdict == VERDICT_WARNED) {
		queue->stats.bytes_sent += attempt->bytes;
		queue->blamed = 0;
	} else {
		queue->blamed += attempt->verdict == VERDICT_UNCLEAR;
		stored_name(queue->windows.items, name);
		(void)log_error(0, "%s refused %s, which is not sent again: %s", queue->host, name,
				attempt->words);
		queue->batch_refused = true;
	}
	if (attempt->number - progress->settled < UPLOAD_LOOK_AHEAD)
		progress->ahead |= UINT64_C(1) << (attempt->number - progress->settled);
	for (; progress->ahead & 1; progress->ahead >>= 1)
		progress->settled++;
	queue->failures = queue->unclear_tries = 0;
	queue->cursor_moved = true;
}

void upload_queue_settle(struct upload_queue *queue, const struct upload_report *report,
			 uint64_t now)
{
	const struct upload_attempt *end = report->attempts + report->attempt_count, *failed = NULL;
	/* When one window after another is blamed, the server is the likelier cause. */
	unsigned max_tries = MAX_UNCLEAR_TRIES << MIN(queue->blamed, 16);
	bool is_last_try = queue->unclear_tries + 1 >= max_tries, is_unclear = false;
	bool was_failing = queue->failures;

	queue->deaths = 0;
	if (queue->cursor.progress.checksum != report->checksum)
		queue->cursor.progress = (struct upload_progress){ report->checksum };
	for (const struct upload_attempt *attempt = report->attempts; attempt < end; attempt++) {
		if (verdict_is_final(attempt->verdict) ||
		    (attempt->verdict == VERDICT_UNCLEAR && is_last_try)) {
			settle(queue, attempt);
			continue;
		}
		queue->stats.retries++;
		is_unclear |= attempt->verdict == VERDICT_UNCLEAR;
		if (!failed || attempt->retry_after > failed->retry_after)
			failed = attempt;
	}
	queue->unclear_tries += is_unclear;
	if (failed)
		back_off(queue, failed->retry_after, failed->words, now);
	else if (was_failing && !queue->failures && !queue->batch_refused)
		log_info("uploads to %s work again", queue->host);
	if (!report->attempt_count || queue->cursor.progress.settled >= report->requests)
		end_batch(queue, report->deleted, report->unreadable, report->read_error);
}

void upload_queue_fail(struct upload_queue *queue, const char *cause, int error, uint64_t now)
{
	if (error && ++queue->deaths >= MAX_UNCLEAR_TRIES) {
		end_batch(queue, 0, queue->batch, error);
		return;
	}
	queue->stats.retries++;
	back_off(queue, 0, cause, now);
}

int upload_queue_resume(struct upload_queue *queue, struct upload_cursor cursor,
			const stored_files *found, uint64_t wall)
{
	/* Windows written since then have earlier names than some that were sent. */
	if (cursor.done > wall) {
		log_warning(0, "the clock has been set back; windows may be uploaded again");
		cursor = (struct upload_cursor){ 0 };
	}
	queue->cursor = cursor;
	for (size_t i = 0; i < found->count; i++) {
		struct stored_file file = found->items[i];

		if (file.kind != STORED_WINDOW || file.last || file.time <= cursor.done)
			continue;
		if (array_push(&queue->windows, file) < 0)
			return -ENOMEM;
		queue->batch += file.time <= cursor.batch_end && queue->batch < MAX_BATCH_WINDOWS;
	}
	return 0;
}

void upload_queue_configure(struct upload_queue *queue, const struct upload_options *options,
			    uint64_t window)
{
	memcpy(queue->host, options->host, sizeof(queue->host));
	queue->window = window;
	queue->full_batch = CLAMP((options->interval + window - 1) / window, 1, MAX_BATCH_WINDOWS);
	queue->max_age = options->max_age;
	queue->next_try = queue->server_ready; /* whatever failed may have been put right */
}

void upload_queue_add(struct upload_queue *queue, const struct stored_file *window)
{
	if (array_push(&queue->windows, *window) < 0) {
		(void)log_error(-ENOMEM, "cannot queue a window for uploading: %m");
		queue->stats.windows[UPLOAD_UNREADABLE]++;
	}
}

void upload_queue_finish(struct upload_queue *queue)
{
	queue->is_finishing = true;
	/* Our own back-off is cut short, but not a wait that the server asked for. */
	queue->next_try = queue->server_ready;
}

uint64_t upload_queue_unsent_from(const struct upload_queue *queue)
{
	/* A window is on the disk for a while before it is queued. */
	uint64_t earliest = queue->windows.count ? NEVER : queue->cursor.done + 1;

	/* After the clock is set back, the first is not the earliest. */
	for (size_t i = 0; i < queue->windows.count; i++)
		earliest = MIN(earliest, queue->windows.items[i].time);
	return earliest;
}

struct upload_stats upload_queue_stats(const struct upload_queue *queue)
{
	struct upload_stats stats = queue->stats;

	stats.queued = queue->windows.count;
	stats.oldest_queued = stats.queued ? queue->windows.items[0].time : 0;
	for (size_t i = 0; i < stats.queued; i++)
		stats.queued_bytes += queue->windows.items[i].size;
	return stats;
}
