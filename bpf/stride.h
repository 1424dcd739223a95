/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The kernel side's short cut. Most of a stack is a run of plain rules that are in the cache, in
 * one mapping, over frames that are in one window. stride() takes such steps as walk_plainly()
 * would, but calls nothing and keeps its state in registers. At anything else it stops, and leaves
 * that step to walk_step().
 */
#pragma once

#define STEPS_IN_A_STRIDE 32

INLINE bool window_holds(const struct stack_window *window, __u64 offset)
{
	return offset < window->size && offset % 8 == 0;
}

INLINE __u64 window_word(const struct stack_window *window, __u64 offset)
{
	return window->words[offset / 8 % (COPY_PAGE / 8)];
}

/* `frame` is the CFA's offset in the window. */
INLINE bool stride_can_restore(const struct stack_window *window, __u64 frame, enum reg reg,
			       __u8 from, __s32 offset)
{
	return from == FROM_FRAME ? window_holds(window, frame + offset) : from == reg && !offset;
}

INLINE void stride_restore(struct registers *registers, const struct stack_window *window,
			   __u64 slot, enum reg reg)
{
	registers->value[reg] = window_word(window, slot);
	registers->known |= R_BIT(reg);
}

/* Returns false, having changed nothing, if the step is not one of ours. */
INLINE bool stride_step(struct cpu_state *state, const struct stack_window *window, __u64 *address)
{
	struct registers *registers = &state->walk.registers;
	const struct cached_rule *cached = cached_rule(state, *address);
	const struct rule *rule = &cached->rule;
	__u64 cfa = registers->value[R_SP];

	if (!cached_rule_is_of(cached, &state->span, *address) || rule->kind != RULE_STEP ||
	    rule->ra_from != FROM_FRAME)
		return false;
	if (rule->cfa_reg != R_SP) {
		if (rule->cfa_reg != R_FP || !(registers->known & R_BIT(R_FP)))
			return false;
		cfa = registers->value[R_FP];
	}
	cfa += rule->cfa_offset;

	__u64 frame = cfa - window->start;
	__u64 pc = without_signature(window_word(window, frame + rule->ra_offset));

	if (cfa <= registers->value[R_SP] || !window_holds(window, frame + rule->ra_offset) ||
	    !pc || !stride_can_restore(window, frame, R_FP, rule->fp_from, rule->fp_offset) ||
	    !stride_can_restore(window, frame, R_BX, rule->bx_from, rule->bx_offset))
		return false;
	if (rule->fp_from == FROM_FRAME)
		stride_restore(registers, window, frame + rule->fp_offset, R_FP);
	if (rule->bx_from == FROM_FRAME)
		stride_restore(registers, window, frame + rule->bx_offset, R_BX);
	registers->value[R_SP] = cfa;
	*address = pc - 1;
	walk_emit(&state->walk, *address);
	state->walk.depth++;
	return true;
}

__noinline int stride(__u32 cpu)
{
	struct cpu_state *state = element(&cpu_states, cpu);

	if (!state || state->walk.depth > MAX_USER_FRAMES - STEPS_IN_A_STRIDE ||
	    !(state->walk.registers.known & R_BIT(R_SP)))
		return 0;

	struct registers *registers = &state->walk.registers;
	const struct stack_window *window = window_at(state, registers->value[R_SP]);
	__u64 address = walk_address(&state->walk);
	int steps = 0;

#pragma clang loop unroll(disable)
	while (steps < STEPS_IN_A_STRIDE && stride_step(state, window, &address))
		steps++;
	if (steps) {
		registers->value[R_PC] = address + 1;
		registers->known &= R_BIT(R_FP) | R_BIT(R_BX) | R_BIT(R_SP);
		registers->known |= R_BIT(R_PC);
		state->walk.after_call = true;
	}
	return 0;
}
