/*
 * The daemon's folder: windows and snapshots, named by their time, within the limits of retention.
 * Only regular files with exactly such names are ever deleted.
 */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

#define STORED_NAME_SIZE sizeof("snapshot-YYYYMMDDTHHMMSS.mmmZ.pb.gz")

enum stored_kind {
	STORED_WINDOW,
	STORED_SNAPSHOT,
	STORED_KINDS
};

/* The first of these to be reached wins. Want of space never takes the newest file of a kind. */
struct retention {
	uint64_t size;
	uint64_t time;
	uint64_t keep_free;
};

struct stored_file {
	enum stored_kind kind;
	uint64_t time; /* wall time, in whole milliseconds */
	uint64_t size;
};

struct store {
	const char *path; /* borrowed */
	int fd;		  /* holds a lock, so that two daemons cannot share a folder */
	struct retention retention;
	ARRAY(struct stored_file) files; /* oldest first */
	uint64_t bytes;
	uint64_t listed_at;
};

/* Makes the folder if need be, and tests that it can be written. Logs why it fails. */
int store_open(const char *path, const struct retention *retention, struct store **ret);
void store_free(struct store *store);

/* Writes a file atomically, deletes what is no longer retained, and logs any failure. */
int store_write(struct store *store, enum stored_kind kind, uint64_t wall_time,
		const struct profile *profile, char ret_name[static STORED_NAME_SIZE]);
