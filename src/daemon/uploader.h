/* Sends the stored windows to a server, oldest first, and each until its fate is settled. */
#pragma once

#include "net/upload.h"

struct upload_options {
	struct upload_target target; /* without a URL, nothing is uploaded */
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

struct uploader;

/* Queues the windows found after the cursor. Borrows `folder`. These two log why they fail. */
int uploader_new(sd_event *loop, const char *folder, const stored_files *found,
		 struct uploader **ret);
/* Must follow, and may be repeated. `window` is the length of one. Borrows nothing. */
int uploader_configure(struct uploader *uploader, const struct upload_options *options,
		       uint64_t window);
void uploader_free(struct uploader *uploader);

void uploader_add(struct uploader *uploader, const struct stored_file *window);
/* Sends what it can in a few seconds, and calls `done` from the loop. The rest awaits a restart. */
void uploader_finish(struct uploader *uploader, void (*done)(void *context), void *context);

struct upload_stats uploader_stats(const struct uploader *uploader);
/* As in --stats and /metrics. */
const char *upload_fate_name(enum upload_fate fate);
