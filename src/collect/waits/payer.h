/*
 * Gives time that was waited to the timeline, under the stacks of waits. Time can be due before its
 * stack has been finished, or even copied, and is then owed until it has.
 */
#pragma once

#include "collect/tally/timeline.h"

/* In place of a stack's number. Any other negative one means that there was no room for it. */
#define STACK_PENDING (-EINPROGRESS)
#define STACK_FILTERED (-ESRCH)
#define STACK_FAILED (-ENODATA)

struct wait_key {
	uint64_t thread;
	uint64_t switches;
};

/* The stack of one wait. */
struct wait_stack {
	struct wait_key key;
	struct list link;
	unsigned references;
	int number;   /* in the payer's tally */
	bool is_poor; /* it was cut short by something that may have passed */
};

struct payment {
	struct wait_stack *stack;
	struct wait_stack *fallback; /* in case that fails; or NULL */
	uint64_t times[WAIT_STATES];
	bool is_idle[WAIT_STATES];
	uint64_t from;
	uint64_t to;
};

struct payer {
	struct timeline *timeline;
	struct tally keeper;
	struct list stacks;
	struct hashmap pending;
	ARRAY(struct payment) owed;
};

void payer_init(struct payer *payer, struct timeline *timeline);
/* Every reference but the payer's own must have been dropped. */
void payer_release(struct payer *payer);

/* A reference to a stack that payer_resolve() will give; or NULL. */
struct wait_stack *payer_expect(struct payer *payer, struct wait_key key);
/* Gives the stack, if it is expected; or else, with NULL, the reason why there is none. */
void payer_resolve(struct payer *payer, struct wait_key key, const struct stack *stack, int reason);
struct wait_stack *wait_stack_ref(struct wait_stack *stack);
/* Accepts NULL. */
void payer_unref(struct payer *payer, struct wait_stack *stack);

void payer_pay(struct payer *payer, const struct payment *payment);
/* Pays what is owed, as far as its stacks have come; and all that ended by `time`, regardless. */
void payer_catch_up(struct payer *payer, uint64_t time);
/* Whether it owes any time from before then. */
bool payer_owes(const struct payer *payer, uint64_t time);
/* Forgets the stacks that nothing refers to. */
void payer_compact(struct payer *payer);
