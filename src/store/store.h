/*
 * The daemon's folder: windows and snapshots, named by their time, within the limits of retention.
 * Only regular files with exactly such names are ever deleted. Once it is open, files are
 * compressed, written and deleted on a thread, so a slow disk never holds up the event loop.
 */
#pragma once

#include <systemd/sd-event.h>

#include "profile/profile.h"
#include "store/folder.h"

/* The first of these to be reached wins. Want of space never takes the newest file of a kind. */
struct retention {
	uint64_t size;
	uint64_t time;
	uint64_t keep_free;
};

struct store_stats {
	uint64_t windows_written;
	uint64_t windows_dropped;
	uint64_t samples_dropped; /* in those windows */
};

struct store;

/* Makes the folder if need be, and tests that it can be written. Logs why it fails. */
int store_open(sd_event *loop, const char *path, const struct retention *retention,
	       struct store **ret);
/* Waits for the files that are being written, and calls their handlers. */
void store_free(struct store *store);

/* Applies from the next file on. */
void store_set_retention(struct store *store, const struct retention *retention);
/* The files that were there when it was opened, oldest first. Ask before the first store_write. */
const stored_files *store_found(const struct store *store);
struct store_stats store_stats(const struct store *store);

/* `file` is NULL if the profile is lost. */
typedef void store_handler(void *context, const struct stored_file *file);

/*
 * Writes a file atomically, deletes what is no longer retained, and logs any failure. `done` is
 * called once, and at once if the profile is NULL or cannot be queued.
 */
void store_write(struct store *store, enum stored_kind kind, uint64_t wall_time,
		 const struct profile *profile, store_handler *done, void *context);
