/*
 * The waits of every thread in scope. Reports from the kernel bring each thread's totals, samples
 * bring the stacks of some waits, and a settlement, at the end of each window and snapshot, turns
 * the two into time in the timeline. A thread that exits is settled at once.
 */
#pragma once

#include "collect/stack/finisher.h"
#include "collect/tally/filter.h"
#include "collect/waits/payer.h"

struct ledger {
	struct payer payer;
	struct finisher *finisher;
	const struct stack_filter *filter;
	struct hashmap by_id;
	struct list threads;
	uint64_t settled_to;

	/* The source keeps these up to date. */
	uint64_t announced_to; /* a settlement to then is on its way */
	uint64_t long_wait;    /* a sweep is sure to find one that lasts so long */

	uint64_t waits;	 /* that have ended, as far as it has been told */
	uint64_t stacks; /* of waits, that it has taken up */
	uint64_t copies; /* of sleepers' stacks, that have been asked for */
	size_t copies_awaited;
};

/* It borrows all three. Waits are counted from `time`. */
int ledger_new(struct timeline *timeline, struct finisher *finisher,
	       const struct stack_filter *filter, uint64_t time, struct ledger **ret);
/* The helpers must have been closed. */
void ledger_free(struct ledger *ledger);

/* Takes over an EVENT_WAITS, or the sample of a wait. They must come in order of time. */
void ledger_add(struct ledger *ledger, struct event *event);
/* For what the finisher has made of such a sample. */
void ledger_on_stack(struct ledger *ledger, const struct stack *stack);

/* Whether no settlement of any time before then is still on its way. */
bool ledger_has_settled(const struct ledger *ledger, uint64_t time);
/* Whether some long wait is open with a stack that another try might better. */
bool ledger_wants_stacks_again(const struct ledger *ledger, uint64_t now);
