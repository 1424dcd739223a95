/*
 * Keeps a folder within its limits, in steps. It is told the time and the free space, and deletes
 * only regular files with exactly our names.
 */
#pragma once

#include "store/archive.h"

/* Free space never takes this much of the newest files. */
#define RETENTION_FLOOR (64 * MIB)
#define ROLLUP_TIERS 3

/* The first of these to be reached wins. Want of space never takes the newest file of a kind. */
struct retention {
	uint64_t size;
	uint64_t time;
	uint64_t keep_free;
};

struct circumstances {
	struct retention limits;
	uint64_t now;	      /* wall time, as is the next */
	uint64_t unsent_from; /* windows from here on are yet to be uploaded; NEVER if none are */
	uint64_t free_bytes;
};

/* Set the first two, and zero the rest. */
struct keeper {
	struct archive *archive;
	_Atomic uint64_t deadline; /* for clock_now(); any thread may set it, to end the work */

	stored_files files[STORED_KINDS]; /* oldest first */
	uint64_t listed_at;
	unsigned upheavals;		/* that the listing has seen */
	uint64_t settled[ROLLUP_TIERS]; /* windows before this are as merged as they can be */
	uint64_t readers_since;		/* when readers first held up a deletion; or 0 */
	uint64_t failed_at;		/* of a roll-up */
};

void keeper_release(struct keeper *keeper);
/* Tells it of a file that has been written. */
void keeper_note(struct keeper *keeper, const struct stored_file *file);
/* Deletes what must go, and tries one roll-up at most. Returns true if there is more to do. */
bool keeper_step(struct keeper *keeper, const struct circumstances *at);
