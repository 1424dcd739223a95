/*
 * The helper process that reads windows, cuts them into requests and talks to the server. Each
 * order makes it send one request of a batch. It decides nothing, so it can be replaced at any
 * time.
 */
#pragma once

#include "host/helper/role.h"
#include "net/export/exporter.h"
#include "daemon/upload_cursor.h"
#include "store/store.h"

#define UPLOAD_MAX_TIMEOUT (5 * MINUTE)

/* Where windows go, and how. */
struct upload_target {
	const char *protocol;
	struct http_route route;
	const char *tenant;			 /* or NULL */
	const char *labels[PUSH_MAX_LABELS + 1]; /* their keys; ends with NULL */
};

/* REQUEST_UPLOAD is one of these, then what upload_target_append writes, then stored_file... */
struct upload_order {
	struct upload_cursor cursor;
	uint64_t is_last_try; /* an unclear reply is then a refusal */
};

struct upload_report {
	struct push_outcome outcome;
	uint64_t retry_after;
	uint64_t bytes;		     /* of the request; 0 if there was nothing to send */
	struct upload_cursor cursor; /* its `batch_end` is 0 once the batch is over */
	int cursor_error;
	uint32_t deleted; /* these two count the windows of the batch that were left out */
	uint32_t unreadable;
	int read_error;
};

void upload_target_append(struct buffer *order, const char *folder,
			  const struct upload_target *target);

extern const struct role upload_role;

/* The main() of that helper. */
int upload_helper_main(void);
