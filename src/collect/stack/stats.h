/* What became of the samples: samples = complete + kernel_only + incomplete + filtered + lost. */
#pragma once

#include "base/macros.h"
#include "bpf/walk_state.h"

struct sample_stats {
	uint64_t samples; /* these two are counted by the source */
	uint64_t lost;
	uint64_t filtered;
	uint64_t by_stop[STOP_COUNT]; /* counted from the profiles that are made */

	uint64_t deferred;
	uint64_t guessed;
};

/* Why a stack is incomplete, as in "[incomplete: REASON]"; NULL if it is not. */
const char *stop_reason(enum stop stop);

uint64_t stats_incomplete(const struct sample_stats *stats);
/* complete / (complete + incomplete + lost), or 1 if there were none of them. */
double stats_complete_share(const struct sample_stats *stats);
