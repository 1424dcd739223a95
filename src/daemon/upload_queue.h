/*
 * Which windows to upload next, and when. It touches no file and reads no clock: `now` and `wall`
 * are passed in.
 */
#pragma once

#include "daemon/upload_cursor.h"
#include "store/folder.h"

struct upload_options {
	struct upload_target target; /* without a URL, nothing is uploaded */
	char host[UPLOAD_HOST_SIZE]; /* for the log */
	uint64_t interval;	     /* 0 to send each window alone */
	uint64_t max_age;
};

/* Each window leaves the queue with one of these. */
enum upload_fate {
	UPLOAD_SENT,
	UPLOAD_REFUSED, /* in whole or in part */
	UPLOAD_TOO_OLD,
	UPLOAD_DELETED, /* before its turn */
	UPLOAD_UNREADABLE,
	UPLOAD_FATES
};

struct upload_stats {
	uint64_t windows[UPLOAD_FATES];
	uint64_t queued;
	uint64_t queued_bytes;
	uint64_t oldest_queued; /* wall time, or 0 */
	uint64_t retries;
	uint64_t bytes_sent;
};

/* A zeroed one is empty; free(windows.items) releases it. */
struct upload_queue {
	char host[UPLOAD_HOST_SIZE];
	uint64_t window;
	size_t full_batch; /* windows */
	uint64_t max_age;
	bool is_finishing;
	bool is_paused; /* no windows are coming, so no batch waits to fill */

	stored_files windows;
	size_t batch; /* windows at the head that are being sent, or 0 */
	bool batch_refused;
	struct upload_cursor cursor;
	bool cursor_moved; /* until whoever saves it clears this */
	struct upload_stats stats;

	uint64_t next_try;
	uint64_t server_ready; /* by its Retry-After */
	unsigned failures;     /* in a row */
	unsigned unclear_tries;
	unsigned blamed; /* requests given up after those, since one was last accepted */
	unsigned deaths; /* of pl-upload, in a row */
};

/* Queues those of the files found that the cursor has not passed. */
int upload_queue_resume(struct upload_queue *queue, struct upload_cursor cursor,
			const stored_files *found, uint64_t wall);
/* Must come before the rest, and may be repeated. `window` is the length of one. */
void upload_queue_configure(struct upload_queue *queue, const struct upload_options *options,
			    uint64_t window);
void upload_queue_add(struct upload_queue *queue, const struct stored_file *window);
/* From now on no batch waits to fill, and after a failure `next_try` is NEVER. */
void upload_queue_finish(struct upload_queue *queue);

/* Drops what is too old. Returns false if no batch is ready; its order is due at `next_try`. */
bool upload_queue_next(struct upload_queue *queue, uint64_t wall, struct upload_order *ret);
/* One of these must follow each order that is given. */
void upload_queue_settle(struct upload_queue *queue, const struct upload_report *report,
			 uint64_t now);
/* `error` is 0 unless the batch itself may be the cause. */
void upload_queue_fail(struct upload_queue *queue, const char *cause, int error, uint64_t now);

/* No window before this time is yet to be uploaded. */
uint64_t upload_queue_unsent_from(const struct upload_queue *queue);
struct upload_stats upload_queue_stats(const struct upload_queue *queue);
/* As in --stats and /metrics. */
const char *upload_fate_name(enum upload_fate fate);
