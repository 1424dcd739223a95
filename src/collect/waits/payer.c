#include "collect/waits/payer.h"

#include "base/clock.h"

void payer_init(struct payer *payer, struct timeline *timeline)
{
	*payer = (struct payer){ timeline, .pending = HASHMAP_OF(struct wait_stack, key) };
	list_init(&payer->stacks);
}

void payer_release(struct payer *payer)
{
	payer_catch_up(payer, NEVER);
	free(payer->owed.items);
	hashmap_clear(&payer->pending);
	tally_release(&payer->keeper);
}

struct wait_stack *payer_expect(struct payer *payer, struct wait_key key)
{
	struct wait_stack *known = hashmap_get(&payer->pending, &key);

	if (known)
		return wait_stack_ref(known);

	CLEANUP(freep) struct wait_stack *stack = malloc(sizeof(*stack));

	if (!stack)
		return NULL;
	*stack = (struct wait_stack){ key, .references = 1, .number = STACK_PENDING };
	if (hashmap_put(&payer->pending, stack) < 0)
		return NULL;
	list_append(&payer->stacks, &stack->link);
	return TAKE(stack);
}

static bool may_pass(enum stop stop)
{
	return stop == STOP_TABLE_PENDING || stop == STOP_NO_ROOM || stop == STOP_FILE_DELAYED ||
	       stop == STOP_NO_MAPPINGS || stop == STOP_UNREADABLE || stop == STOP_CHAIN_UNREAD;
}

void payer_resolve(struct payer *payer, struct wait_key key, const struct stack *stack, int reason)
{
	struct wait_stack *expected = hashmap_get(&payer->pending, &key);

	if (!expected)
		return;
	hashmap_remove(&payer->pending, expected);
	expected->number = stack ? tally_keep(&payer->keeper, stack) : reason;
	expected->is_poor = stack ? may_pass(stack->stop) : reason == STACK_FAILED;
}

struct wait_stack *wait_stack_ref(struct wait_stack *stack)
{
	if (stack)
		stack->references++;
	return stack;
}

void payer_unref(struct payer *payer, struct wait_stack *stack)
{
	if (!stack || --stack->references)
		return;
	hashmap_remove(&payer->pending, stack);
	list_remove(&stack->link);
	free(stack);
}

static int number_for(const struct payment *payment)
{
	int number = payment->stack ? payment->stack->number : STACK_FAILED;

	if (number != STACK_PENDING && number != STACK_FAILED)
		return number;
	return payment->fallback ? payment->fallback->number : -ENOMEM;
}

static void pay_now(struct payer *payer, const struct payment *payment)
{
	int number = number_for(payment);

	for (unsigned state = 0; number != STACK_FILTERED && state < WAIT_STATES; state++)
		if (payment->times[state])
			timeline_credit(
				payer->timeline,
				(struct credit){ &payer->keeper, number,
						 MEASURE_WAIT(state, payment->is_idle[state]),
						 payment->times[state] },
				payment->from, payment->to);
}

void payer_pay(struct payer *payer, const struct payment *payment)
{
	if (payment->stack && payment->stack->number == STACK_PENDING &&
	    array_push(&payer->owed, *payment) == 0) {
		wait_stack_ref(payment->stack);
		wait_stack_ref(payment->fallback);
		return;
	}
	pay_now(payer, payment);
}

void payer_catch_up(struct payer *payer, uint64_t time)
{
	size_t left = 0;

	for (size_t i = 0; i < payer->owed.count; i++) {
		struct payment payment = payer->owed.items[i];

		if (payment.stack->number == STACK_PENDING && payment.to > time) {
			payer->owed.items[left++] = payment;
			continue;
		}
		pay_now(payer, &payment);
		payer_unref(payer, payment.stack);
		payer_unref(payer, payment.fallback);
	}
	payer->owed.count = left;
}

bool payer_owes(const struct payer *payer, uint64_t time)
{
	for (size_t i = 0; i < payer->owed.count; i++)
		if (payer->owed.items[i].to <= time)
			return true;
	return false;
}

void payer_compact(struct payer *payer)
{
	struct tally keeper = { 0 };

	list_for_each(struct wait_stack, stack, &payer->stacks, link)
		stack->number = tally_keep_from(&keeper, &payer->keeper, stack->number);
	tally_release(&payer->keeper);
	payer->keeper = keeper;
}
