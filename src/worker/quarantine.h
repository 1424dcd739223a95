/* The devices whose file systems have stalled a helper lately, and are left alone for a while. */
#pragma once

#include "base/macros.h"

#define QUARANTINE_SIZE 16
/* Stands for work that is not known to touch any one file system. It is never in quarantine. */
#define NO_DEVICE 0

/* A zeroed one is empty. */
struct quarantine {
	struct {
		uint64_t device;
		uint64_t until;
	} entries[QUARANTINE_SIZE];
};

void quarantine_add(struct quarantine *quarantine, uint64_t device);
bool quarantine_has(const struct quarantine *quarantine, uint64_t device);
