#include "collect/waits/account.h"

#define MAX_SHARES 256
/* Of the weight that a stack has when no other has any, so that the rest always has a home. */
#define TOKEN 1e-6

void account_forget_stacks(struct account *account, struct payer *payer)
{
	for (size_t i = 0; i < account->shares.count; i++)
		payer_unref(payer, account->shares.items[i].stack);
	free(account->shares.items);
	memset(&account->shares, 0, sizeof(account->shares));
	account->shares_are_settled = false;
}

static struct share *share_for(struct account *account, struct wait_stack *stack)
{
	for (size_t i = 0; i < account->shares.count; i++) {
		struct share *share = &account->shares.items[i];

		if (share->stack->number == stack->number &&
		    (share->stack == stack || stack->number != STACK_PENDING))
			return share;
	}
	if (array_push(&account->shares, (struct share){ stack }) < 0)
		return NULL;
	wait_stack_ref(stack);
	return &account->shares.items[account->shares.count - 1];
}

void account_observe(struct account *account, struct payer *payer, struct wait_stack *stack,
		     const uint64_t times[static WAIT_STATES], double chance)
{
	if (stack->number == STACK_FAILED)
		return;
	if (account->shares_are_settled)
		account_forget_stacks(account, payer);

	struct share *share = share_for(account, stack);
	double length = 1, others = (1 - chance) / chance + TOKEN;

	for (int state = 0; state < WAIT_STATES; state++)
		length += (double)times[state];
	for (int state = 0; share && state < WAIT_STATES; state++) {
		share->own[state] += times[state];
		share->weights[state] += others * ((double)times[state] + TOKEN * length);
	}
}

bool account_is_crowded(const struct account *account)
{
	return account->shares.count >= MAX_SHARES && !account->shares_are_settled;
}

static void drop_failed_stacks(struct account *account, struct payer *payer)
{
	size_t kept = 0;

	for (size_t i = 0; i < account->shares.count; i++) {
		struct share share = account->shares.items[i];

		if (share.stack->number == STACK_FAILED)
			payer_unref(payer, share.stack);
		else
			account->shares.items[kept++] = share;
	}
	account->shares.count = kept;
}

/* Adds to each share's `own`, or takes from it, until they sum to what is due. */
static void divide(struct account *account, int state, uint64_t due)
{
	struct share *shares = account->shares.items;
	size_t count = account->shares.count;
	double weight = 0;

	for (size_t i = 0; i < count; i++) {
		shares[i].own[state] = MIN(shares[i].own[state], due);
		due -= shares[i].own[state];
		weight += shares[i].weights[state];
	}

	double rest = (double)due;

	for (size_t i = 0; i < count; i++) {
		uint64_t part = (uint64_t)(rest * shares[i].weights[state] / weight);

		part = i + 1 == count ? due : MIN(part, due);
		shares[i].own[state] += part;
		due -= part;
	}
}

static void pay(struct wait_stack *stack, uint64_t times[static WAIT_STATES],
		const struct terms *terms)
{
	struct payment payment = { stack, .from = terms->from, .to = terms->to };
	bool is_due = false;

	for (int state = 0; state < WAIT_STATES; state++) {
		payment.times[state] = (uint64_t)((double)times[state] * terms->scale);
		payment.is_idle[state] = terms->is_idle[state];
		is_due |= payment.times[state] > 0;
		times[state] = 0;
	}
	if (!is_due)
		return;
	if (!stack || stack->number == STACK_PENDING)
		payment.fallback = terms->bare_stack(terms->context);
	payer_pay(terms->payer, &payment);
}

void account_settle(struct account *account, const struct terms *terms)
{
	uint64_t due[WAIT_STATES];

	drop_failed_stacks(account, terms->payer);
	for (int state = 0; state < WAIT_STATES; state++) {
		due[state] = account->total[state] - account->settled[state];
		account->settled[state] = account->total[state];
		divide(account, state, due[state]);
	}
	if (!account->shares.count)
		pay(NULL, due, terms);
	for (size_t i = 0; i < account->shares.count; i++)
		pay(account->shares.items[i].stack, account->shares.items[i].own, terms);
	account->settled_count = account->count;
	account->shares_are_settled = true;
}
