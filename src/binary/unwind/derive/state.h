/* Carries a rule across one instruction, in either direction. */
#pragma once

#include "binary/unwind/instruction.h"

struct frame_state {
	struct rule rule; /* RULE_STEP or RULE_DEREF */

	/* Going forwards, one register may be known to equal sp + twin_distance. */
	bool has_twin;
	uint8_t twin;
	int32_t twin_distance;
};

/*
 * Both return false if the result is no frame's, or is more than a rule can say. Going backwards,
 * a register's caller's value is whichever it will have on return. A call is taken to return.
 */
bool state_before(struct frame_state *state, const struct instruction *instruction);
bool state_after(struct frame_state *state, const struct instruction *instruction);

/* Whether the CFA is the stack pointer and a constant. */
static inline bool rule_is_by_sp(const struct rule *rule)
{
	return rule->kind == RULE_STEP && rule->cfa_reg == R_SP;
}

/* Whether the stack is as a call leaves it. */
static inline bool rule_is_frameless(const struct rule *rule)
{
	return rule_is_by_sp(rule) && rule->cfa_offset == CALL_PUSHES;
}

/* Two rules that reckon the CFA from different places may both be true. */
static inline bool rules_contradict(const struct rule *a, const struct rule *b)
{
	return a->kind == b->kind && a->cfa_reg == b->cfa_reg && a->cfa_index == b->cfa_index &&
	       a->cfa_offset != b->cfa_offset;
}
