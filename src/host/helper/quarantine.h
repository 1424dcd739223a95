/* The devices whose file systems have stalled a helper lately, and are left alone for a while. */
#pragma once

#include "base/macros.h"

#define QUARANTINE_SIZE 16
/* These stand in for a device, and are never in quarantine. */
#define NO_DEVICE 0
#define ANY_DEVICE UINT64_MAX /* a search by path, whose stall could be any file system's */
/* This stands for whichever device holds the cache, and can be. */
#define CACHE_DEVICE (UINT64_MAX - 1)
/* So can the memory of one process, by a number that is never reused. */
#define MEMORY_DEVICE(number) (1ULL << 62 | (number))

/* A zeroed one is empty. */
struct quarantine {
	struct {
		uint64_t device;
		uint64_t until;
	} entries[QUARANTINE_SIZE];
};

void quarantine_add(struct quarantine *quarantine, uint64_t device);
bool quarantine_has(const struct quarantine *quarantine, uint64_t device);
