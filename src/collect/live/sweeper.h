/* Runs the sweep over all tasks (bpf/wait_sweep.h), and keeps its cost within bounds. */
#pragma once

#include "collect/live/ring.h"
#include "collect/waits/ledger.h"

struct sweeper {
	struct sampler_bpf *bpf;
	struct ring *ring;
	struct ledger *ledger;
	event_sink *sink;
	void *context;
	uint64_t shortest_interval;

	uint64_t interval; /* after which the next should run */
	uint64_t runs;
	uint64_t runs_paid_until;
	uint64_t copies_paid;
	uint64_t copies_paid_until;
	uint64_t next_round;
	uint64_t round_pause;
};

/* `clock` is the wait clock's time. With `reports_all`, every thread is reported. Logs failures. */
int sweeper_run(struct sweeper *sweeper, uint64_t clock, bool reports_all);
