/*
 * The live source of waits: attaches the hook on switches, keeps the wait clock (bpf/waits.h), and
 * sweeps. With a budget, the hook stays attached while switches are few. When they are many, it is
 * attached for short parts, with gaps of random length between them.
 */
#pragma once

#include "collect/live/sampler.h"
#include "collect/live/wait_stats.h"
#include "collect/waits/ledger.h"

struct switches;

/* It starts disabled, and sends `sink` what its sweeps find. These two log why they fail. */
int switches_new(sd_event *loop, struct sampler *sampler, bool has_budget, struct ledger *ledger,
		 event_sink *sink, void *context, struct switches **ret);
int switches_enable(struct switches *switches, bool enabled);
void switches_free(struct switches *switches);

/* Cuts every open wait at `time`, which has just passed, and sends a settlement up to then. */
void switches_settle(struct switches *switches, uint64_t time, bool ends_window);
struct wait_stats switches_count(const struct switches *switches);
