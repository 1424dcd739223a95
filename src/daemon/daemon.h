/* Continuous profiling: a session cut into windows, with snapshots on request. */
#pragma once

#include "daemon/store.h"
#include "session/session.h"

struct daemon_options {
	struct session_options session; /* its `history` is the length of a snapshot */
	const char *folder;
	struct retention retention;
	uint64_t interval;

	/* Called after each window has been dealt with. */
	void (*window_ended)(void *context, const struct session *session, bool was_last);
	void *context;
};

struct daemon;

/* The options' strings are borrowed. Logs why it fails. */
int daemon_start(sd_event *loop, const struct daemon_options *options, struct daemon **ret);
/* Stops sampling, and ends the open window. */
void daemon_stop(struct daemon *daemon);
void daemon_free(struct daemon *daemon);
DEFINE_CLEANUP(struct daemon *, daemon_free)

/* Requests that come while one is being taken are answered together, by the next. */
void daemon_snapshot(struct daemon *daemon);
