#include "collect/stack/stats.h"

/* These appear in stored profiles, and docs/recording.md explains each. */
static const char *const reasons[STOP_COUNT] = {
	[STOP_UNKNOWN_CODE] = "address outside code",
	[STOP_TABLE_PENDING] = "table not ready",
	[STOP_UNSUPPORTED] = "unsupported rule",
	[STOP_NO_TABLE] = "unusable file",
	[STOP_NO_INFO] = "no unwind information",
	[STOP_LOST_REGISTER] = "register not tracked",
	[STOP_UNREADABLE] = "stack unreadable",
	[STOP_BAD_FRAME] = "bad frame",
	[STOP_TOO_DEEP] = "too deep",
	[STOP_32_BIT] = "32-bit process",
	[STOP_NO_REGISTERS] = "no user registers",
	[STOP_NO_ROOM] = "no room to defer",
	[STOP_GAP] = "frames missing",
	[STOP_FILE_GONE] = "file gone",
	[STOP_FILE_DENIED] = "access denied",
	[STOP_FILE_DELAYED] = "file not read yet",
	[STOP_NO_MAPPINGS] = "mappings unknown",
	[STOP_MAPPING_CHANGED] = "mapping changed",
	[STOP_BEYOND_COPY] = "beyond stack copy",
	[STOP_PROFILE_FULL] = "profile full",
	[STOP_UNSAMPLED] = "wait not sampled",
	[STOP_NO_CHAIN] = "no call chain",
	[STOP_CHAIN_ENDS] = "frame pointers end",
	[STOP_CHAIN_TORN] = "interpreter frames torn",
	[STOP_CHAIN_UNREAD] = "interpreter not known yet",
};

const char *stop_reason(enum stop stop)
{
	return reasons[stop];
}

uint64_t stats_incomplete(const struct sample_stats *stats)
{
	uint64_t total = 0;

	for (enum stop stop = 0; stop < STOP_COUNT; stop++)
		if (stop_reason(stop))
			total += stats->by_stop[stop];
	return total;
}

double stats_complete_share(const struct sample_stats *stats)
{
	uint64_t complete = stats->by_stop[STOP_ROOT];
	uint64_t total = complete + stats_incomplete(stats) + stats->lost;

	return total ? (double)complete / (double)total : 1;
}
