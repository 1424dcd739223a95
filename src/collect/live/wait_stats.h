/* The counters of --off-cpu. docs/waiting.md says what each means. */
#pragma once

#include <stdint.h>

struct wait_stats {
	uint64_t waits_timed;
	uint64_t wait_stacks;
	uint64_t wait_stack_copies;
	uint64_t wait_sweeps;
	uint64_t wait_threads;
	uint64_t wait_threads_missed;
	uint64_t wait_unseen_returns;
	uint64_t wait_weight;
};
