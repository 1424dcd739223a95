/*
 * The daemon's folder: windows and snapshots, within the limits of retention. Windows, snapshots
 * and retention each have a thread, so none holds up another, and no disk holds up the event loop.
 */
#pragma once

#include <systemd/sd-event.h>

#include "profile/profile.h"
#include "store/retention.h"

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
/* Windows from this time on are yet to be uploaded, and are not rolled up. At first it is 0. */
void store_set_unsent(struct store *store, uint64_t wall_time);
struct store_stats store_stats(const struct store *store);

/* `file` is NULL if the profile is lost. */
typedef void store_handler(void *context, const struct stored_file *file);

/*
 * Writes a file atomically, and logs any failure. The profile is NULL if it could not be made.
 * `done` is called once, and may be called at once.
 */
void store_write(struct store *store, enum stored_kind kind, uint64_t wall_time,
		 const struct profile *profile, store_handler *done, void *context);
/*
 * Takes the samples out of a snapshot that is still being made; store_write() takes the rest.
 * Returns false, and takes nothing, while it is busy with the part before.
 */
bool store_take_part(struct store *store, struct profile *snapshot);
