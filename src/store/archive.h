/* A daemon's folder, held for writing. Threads may share one. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "store/folder.h"

struct archive {
	const char *path; /* borrowed */
	int fd;		  /* holds a lock, so that two daemons cannot share a folder */
	/* Counts the times that files went, other than by retention. */
	atomic_uint upheavals;
	atomic_uint out_of_order; /* windows that were written after a later one */

	pthread_mutex_t lock; /* of the choice of names, and of what follows */
	uint64_t newest;      /* time in any window's name */
	bool full_for_good;   /* deleting made no room */
};

/* Makes the folder if need be, and tests that it can be written. Logs why it fails. */
int archive_open(struct archive *archive, const char *path);
void archive_close(struct archive *archive);

/*
 * Writes a new file, and sets its size; and a later time, if that name is taken. A folder that was
 * removed is made again. On a full disk, the oldest files of its kind make room. Does not log.
 */
int archive_add(struct archive *archive, struct stored_file *file, const struct buffer *bytes);
/* Writes a roll-up of `count` files. Returns -ESTALE if its name would replace any other. */
int archive_add_rollup(struct archive *archive, struct stored_file *rollup, size_t count,
		       const struct buffer *bytes);
/* Logs why it fails. */
void archive_delete(struct archive *archive, const struct stored_file *file);
/* What others may still write to its disk, in bytes; UINT64_MAX if that is unknown. */
uint64_t archive_free_space(const struct archive *archive);
/* Gives back the blocks that were set aside while the disk was full. */
void archive_drop_spare(const struct archive *archive);
