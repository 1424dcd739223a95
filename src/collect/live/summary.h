/* What `record` tells a person, on standard error. */
#pragma once

#include "collect/stack/stats.h"
#include "format/output.h"

/* Rewrites one line of a terminal. `duration` is 0 if there is none. */
void print_progress(const struct sample_stats *stats, uint64_t elapsed, uint64_t duration);
void clear_progress(void);

void print_summary(const struct sample_stats *stats, const struct profile *profile,
		   const struct outputs *outputs);
