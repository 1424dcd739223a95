/*
 * Allots runs of a shared array, first fit. A BPF program may still be reading a run that was
 * just unpublished, so a freed run is not reused until a grace period has passed.
 */
#pragma once

#include "base/array.h"
#include "base/clock.h"

/* A program runs for microseconds, in an interrupt. This also covers a virtual CPU's pauses. */
#define EXTENT_GRACE (100 * MILLISECOND)

struct extent {
	uint32_t start;
	uint32_t size;
	uint64_t free_at; /* NEVER while it is in use */
};

/* Start one as { .size = N }. */
struct extents {
	uint32_t size;
	ARRAY(struct extent) taken; /* in order of start */
};

/* Returns the start of a run, or -ENOSPC or -ENOMEM. */
int extents_allot(struct extents *extents, uint32_t size, uint64_t now);
void extents_free(struct extents *extents, uint32_t start, uint64_t now);
/* Whether nothing is in use, or within its grace period. */
bool extents_idle(const struct extents *extents, uint64_t now);
void extents_release(struct extents *extents);
