/*
 * The time that one thread has waited at one site, and its division among the stacks seen there.
 *
 * The total is exact. A wait whose stack was taken gives that stack its own length. The rest of the
 * total is of waits that were not chosen, and a wait of length w that had the chance p stands for
 * w (1 - p) / p of those. So the rest is divided in those proportions.
 */
#pragma once

#include "collect/waits/payer.h"

struct share {
	struct wait_stack *stack;
	uint64_t own[WAIT_STATES];
	double weights[WAIT_STATES];
};

/* Starts zeroed. */
struct account {
	uint64_t total[WAIT_STATES]; /* with the open wait so far */
	uint64_t settled[WAIT_STATES];
	uint32_t count; /* of waits */
	uint32_t settled_count;
	ARRAY(struct share) shares;
	bool shares_are_settled; /* they stand in, until there is a new one */
};

/* How an account is settled. */
struct terms {
	struct payer *payer;
	uint64_t from;
	uint64_t to;
	double scale; /* from the wait clock to real time */
	bool is_idle[WAIT_STATES];
	/* Gives a stack, borrowed, for time that has none; or NULL. */
	struct wait_stack *(*bare_stack)(void *context);
	void *context;
};

/* Tells of a wait, or a part of one, whose stack had this chance, from 0 to 1, of being taken. */
void account_observe(struct account *account, struct payer *payer, struct wait_stack *stack,
		     const uint64_t times[static WAIT_STATES], double chance);
/* Whether it has so many stacks that it should be settled now. */
bool account_is_crowded(const struct account *account);
/* Pays all that has been waited since the last time. */
void account_settle(struct account *account, const struct terms *terms);
void account_forget_stacks(struct account *account, struct payer *payer);
