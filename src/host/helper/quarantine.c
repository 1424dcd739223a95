#include "host/helper/quarantine.h"

#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/log.h"

#define DURATION MINUTE

void quarantine_add(struct quarantine *quarantine, uint64_t device)
{
	size_t oldest = 0;

	if (device == NO_DEVICE || device == ANY_DEVICE || quarantine_has(quarantine, device))
		return;
	if (device == CACHE_DEVICE)
		log_warning(0, "the cache has stalled, and is left alone for a minute");
	else if (device >= MEMORY_DEVICE(0))
		log_warning(0, "the memory of a process has stalled its reader, and is left alone "
			       "for a minute");
	else
		log_warning(0,
			    "the file system on device %u:%u has stalled, and is left alone for a "
			    "minute",
			    major(device), minor(device));
	for (size_t i = 0; i < QUARANTINE_SIZE; i++)
		if (quarantine->entries[i].until < quarantine->entries[oldest].until)
			oldest = i;
	quarantine->entries[oldest].device = device;
	quarantine->entries[oldest].until = clock_now() + DURATION;
}

bool quarantine_has(const struct quarantine *quarantine, uint64_t device)
{
	for (size_t i = 0; device != NO_DEVICE && i < QUARANTINE_SIZE; i++)
		if (quarantine->entries[i].device == device &&
		    quarantine->entries[i].until > clock_now())
			return true;
	return false;
}
