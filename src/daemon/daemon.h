/* Continuous profiling: a session cut into windows, with snapshots on request. */
#pragma once

#include "daemon/http_pages.h"

struct daemon_options {
	struct session_options session; /* its `history` is the length of a snapshot */
	const char *folder;
	struct retention retention;
	uint64_t interval;
	double max_cpu;		/* in percent of the host; 0 for no limit */
	const char *pause_file; /* no samples are taken while it exists; or NULL */
	struct upload_options upload;
	struct listen_options listen;

	/* Called after each window has been stored; for the last, once uploads have ended too. */
	void (*window_ended)(void *context, bool was_last);
	void *context;
};

struct daemon;

/* The options' strings are borrowed. Logs why it fails. */
int daemon_start(sd_event *loop, const struct daemon_options *options, struct daemon **ret);
/* Takes a new interval, retention, labels, pause file and uploads, and lets go of the old. */
void daemon_reconfigure(struct daemon *daemon, const struct daemon_options *options);
/* Stops sampling, and ends the open window. */
void daemon_stop(struct daemon *daemon);
void daemon_free(struct daemon *daemon);
DEFINE_CLEANUP(struct daemon *, daemon_free)

/* The file of --stats. */
int daemon_write_stats(const struct daemon *daemon, FILE *out);

/* Cancel one with list_remove(&request->link). */
struct snapshot_request {
	struct list link;
	/* `path` is absolute; or NULL, and `error` is a negative errno. */
	void (*done)(struct snapshot_request *request, const char *path, int error);
};

/*
 * Requests that come while one is being taken are answered together, by the next. `request` may be
 * NULL, and may be answered at once.
 */
void daemon_snapshot(struct daemon *daemon, struct snapshot_request *request);
