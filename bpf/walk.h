/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The walker. It is compiled into the BPF program and into user space, so deferred stacks, unit
 * tests and sanitizers all run the code that the kernel runs. The includer defines these:
 *
 *	bool walk_load(struct walk *, __u64 address, __u64 *ret)	a word of the stack, or of
 *									code if that is at hand
 *	enum stop walk_code(struct walk *, __u64 address, __u64 *ret)	eight bytes of code
 *	enum stop walk_find(struct walk *, __u64 address, const struct rule **ret)
 *	enum stop walk_in_code(struct walk *, __u64 address)		whether any code is there
 *	void walk_emit(struct walk *, __u64 address)			stores frame number `depth`
 *	__u64 walk_stack_root(struct walk *)	where the thread's own stack began, or 0
 *	void walk_remember(struct walk *, __u64 size)	of the frame at the last frame's address
 *	__u64 walk_recall(struct walk *)		that size, or 0 if it has been forgotten
 *	__u64 walk_frame_before(struct walk *)		the last but one, or 0
 *	const struct generated_frame *walk_generated_frame(struct walk *)
 *	bool walk_has_vm(struct walk *)		see runtime/vm.h
 *	enum stop walk_by_vm(struct walk *)	one step or more; STOP_NO_INFO without a VM
 *
 * A rule from walk_find need last only until the next call. Code that has no file has the kind
 * RULE_JIT. A step either succeeds or leaves the walk as it was, so a walk that stopped for want
 * of a table can be taken up again, in another place and at another time. When walk_step() has
 * stopped, the includer calls walk_rescue(), and steps on if that succeeds. A walk
 * that is narrow takes walk_narrow_step() instead of both.
 */
#pragma once

#include "caller.h"
#include "runtime/chain.h"
#include "table.h"
#include "walk_state.h"

/* A frame pointer further than this from the stack pointer is taken for a stray value. */
#define MAX_GUESSED_FRAME (1 << 20)

/* Starts a walk at the registers that the caller has put in it. */
INLINE void walk_begin(struct walk *walk)
{
	walk->depth = walk->doubt = walk->guessed = 0;
	walk->switched_from = walk->search.resumptions = walk->marks = 0;
	walk_push(walk, false);
}

INLINE enum stop walk_recover(struct walk *walk, __u8 from, __s32 offset, __u64 cfa, __u64 *ret)
{
	__u64 base = cfa;

	if ((from & FROM_REG_MASK) != R_CFA && !walk_register(walk, from & FROM_REG_MASK, &base))
		return STOP_LOST_REGISTER;
	*ret = base + offset;
	return !(from & FROM_MEMORY) || walk_load(walk, *ret, ret) ? WALK_ON : STOP_UNREADABLE;
}

/* The BPF program makes the rare steps functions of their own, which are verified only once. */
#ifndef WALK_RARE
#define WALK_RARE(step, walk, argument) step(walk, argument)
#define WALK_CAN_DEFER false
#endif

#include "guess.h"
#include "runtime/generated.h"

INLINE enum stop walk_cfa(struct walk *walk, const struct rule *rule, __u64 *ret)
{
	__u64 index = 0;

	if (!walk_register(walk, rule->cfa_reg, ret))
		return walk_cfa_by_record(walk, rule, ret);
	*ret += rule->cfa_offset;
	if (rule_loads_cfa(rule)) {
		if (rule->cfa_index < FROM_NOWHERE && !walk_register(walk, rule->cfa_index, &index))
			return STOP_LOST_REGISTER;
		if (!walk_load(walk, *ret + 8 * index, ret))
			return STOP_UNREADABLE;
		*ret += rule->cfa_addend;
	}
	if (rule->cfa_index == CFA_ABOVE_SP)
		*ret += walk->registers.value[R_SP];
	return WALK_ON;
}

/* The pc that it finds may be 0. */
INLINE enum stop walk_caller_by_rule(struct walk *walk, const struct rule *rule, struct caller *ret)
{
	*ret = (struct caller){ .known = R_BIT(R_SP) };

	enum stop stop = walk_cfa(walk, rule, &ret->sp);

	if (stop)
		return stop;
	/* The stack must grow, except where a leaf holds its return address in a register. */
	if (!rule_may_switch_stacks(rule) &&
	    ret->sp < walk->registers.value[R_SP] + ((rule->ra_from & FROM_MEMORY) ? 1 : 0))
		return STOP_BAD_FRAME;
	stop = walk_recover(walk, rule->ra_from, rule->ra_offset, ret->sp, &ret->pc);
	if (stop)
		return stop;
	ret->pc = without_signature(ret->pc);

	/* Losing one of these matters only if a later rule asks for it. */
	if (!walk_recover(walk, rule->fp_from, rule->fp_offset, ret->sp, &ret->fp))
		ret->known |= R_BIT(R_FP);
	if (!walk_recover(walk, rule->bx_from, rule->bx_offset, ret->sp, &ret->bx))
		ret->known |= R_BIT(R_BX);
	return WALK_ON;
}

INLINE enum stop walk_by_rule(struct walk *walk, const struct rule *rule)
{
	struct caller caller;
	enum stop stop = walk_caller_by_rule(walk, rule, &caller);

	if (stop)
		return stop;
	if (!caller.pc)
		return WALK_RARE(walk_judge_zero, walk, caller.sp);
	if (rule->kind == RULE_SWITCH)
		walk->switched_from = walk->registers.value[R_SP];
	walk->guessed |= rule->kind == RULE_LEAP;
	walk_enter(walk, &caller);
	return WALK_ON;
}

/*
 * CFI's signal flag says that the caller was interrupted, but most often it is there to let a
 * debugger change stacks. The caller's code tells which.
 */
INLINE __u64 walk_by_hop(struct walk *walk, __u64 address)
{
	const struct rule *rule;
	struct caller caller;
	bool is_call = true;
	enum stop stop = walk_find(walk, address, &rule);

	if (!stop)
		stop = walk_caller_by_rule(walk, rule, &caller);
	if (stop)
		return stop;
	if (!caller.pc)
		return WALK_RARE(walk_judge_zero, walk, caller.sp);
	if (walk_follows_call(walk, caller.pc, &is_call) == STOP_TABLE_PENDING)
		return STOP_TABLE_PENDING;
	walk_set_caller(walk, &caller);
	walk_push(walk, is_call);
	return WALK_ON;
}

INLINE __u64 walk_by_derived_rule(struct walk *walk, __u64 address)
{
	const struct rule *rule;
	struct caller caller;
	enum stop stop = walk_find(walk, address, &rule);

	if (!stop)
		stop = walk_caller_by_rule(walk, rule, &caller);
	if (stop)
		return stop;
	if (!caller.pc)
		return WALK_RARE(walk_judge_zero, walk, caller.sp);
	stop = walk_check_derived(walk, caller.pc);
	if (!stop)
		walk_enter(walk, &caller);
	return stop;
}

INLINE __u64 walk_by_goroutine_rule(struct walk *walk, __u64 address)
{
	const struct rule *rule;
	enum stop stop = walk_find(walk, address, &rule);

	return stop ?: walk_to_goroutine(walk, rule);
}

#include "runtime/v8_builtins.h"

#define FROM_FRAME (FROM_MEMORY | R_CFA)

/* Nearly every rule is such: all that it saves is in the frame, and all else is unchanged. */
INLINE bool rule_is_plain(const struct rule *rule)
{
	return rule->kind == RULE_STEP && rule->ra_from == FROM_FRAME &&
	       (rule->fp_from == FROM_FRAME || (rule->fp_from == R_FP && !rule->fp_offset)) &&
	       (rule->bx_from == FROM_FRAME || (rule->bx_from == R_BX && !rule->bx_offset));
}

INLINE void walk_restore(struct walk *walk, enum reg reg, __u64 address)
{
	if (walk_load(walk, address, &walk->registers.value[reg]))
		walk->registers.known |= R_BIT(reg);
	else
		walk->registers.known &= ~R_BIT(reg);
}

/* What walk_by_rule() does with a plain rule, with less ado; or nothing, if it fails. */
INLINE bool walk_plainly(struct walk *walk, const struct rule *rule)
{
	struct registers *registers = &walk->registers;
	__u64 cfa, pc;

	if (!walk_register(walk, rule->cfa_reg, &cfa))
		return false;
	cfa += rule->cfa_offset;
	if (cfa <= registers->value[R_SP] || !walk_load(walk, cfa + rule->ra_offset, &pc) ||
	    !without_signature(pc) || walk->depth >= MAX_USER_FRAMES)
		return false;

	registers->value[R_SP] = cfa;
	registers->value[R_PC] = without_signature(pc);
	registers->known =
		(registers->known & (R_BIT(R_FP) | R_BIT(R_BX))) | R_BIT(R_SP) | R_BIT(R_PC);
	if (rule->fp_from == FROM_FRAME)
		walk_restore(walk, R_FP, cfa + rule->fp_offset);
	if (rule->bx_from == FROM_FRAME)
		walk_restore(walk, R_BX, cfa + rule->bx_offset);
	walk_push(walk, true);
	return true;
}

INLINE __u64 walk_out_of_signal(struct walk *walk, __u64 context)
{
	__u64 saved[R_COUNT];
	int i = 0;

#define LOAD(reg)                                                \
	if (!walk_load(walk, context + 8ULL * i++, &saved[reg])) \
		return STOP_UNREADABLE;
	UCONTEXT_ORDER(LOAD)
#undef LOAD
	__builtin_memcpy(walk->registers.value, saved, sizeof(saved));
	walk->registers.known = R_ALL;
	walk_push(walk, false);
	return WALK_ON;
}

/* Unwinds the last frame, and adds its caller. */
INLINE enum stop walk_step(struct walk *walk)
{
	const struct rule *rule;
	enum stop stop = walk_find(walk, walk_address(walk), &rule);
	__u64 result;

	if (stop)
		return stop;
	if (__builtin_expect(rule_is_plain(rule) && walk_plainly(walk, rule), true))
		return WALK_ON;
	if (rule->kind == RULE_OUTERMOST)
		return STOP_ROOT;
	if (walk->depth >= MAX_USER_FRAMES)
		return STOP_TOO_DEEP;

	switch (rule->kind) {
	case RULE_CLONE:
		if (!walk_register(walk, R_RESULT, &result))
			return STOP_LOST_REGISTER;
		if (result == 0)
			return STOP_ROOT;
		__attribute__((fallthrough));
	case RULE_STEP:
	case RULE_DEREF:
	case RULE_SWITCH:
	case RULE_LEAP:
		return walk_by_rule(walk, rule);
	case RULE_HOP:
	case RULE_HOP_DEREF:
		return WALK_RARE(walk_by_hop, walk, walk_address(walk));
	case RULE_DERIVED:
	case RULE_DERIVED_DEREF:
		return WALK_RARE(walk_by_derived_rule, walk, walk_address(walk));
	case RULE_GOROUTINE:
		return WALK_RARE(walk_by_goroutine_rule, walk, walk_address(walk));
	case RULE_SIGNAL:
		return WALK_RARE(walk_out_of_signal, walk,
				 walk->registers.value[R_SP] + UCONTEXT_REGISTERS);
	case RULE_BUILTIN:
		stop = builtin_has_frame(rule) ? walk_by_vm(walk) : STOP_NO_INFO;
		return stop == STOP_NO_INFO
			       ? WALK_RARE(walk_by_builtin_rule, walk, walk_address(walk))
			       : stop;
	case RULE_JIT:
		stop = walk_by_vm(walk);
		if (stop == STOP_NO_INFO)
			stop = WALK_RARE(walk_out_of_generated, walk, 0);
		return stop == STOP_NO_INFO ? WALK_RARE(walk_by_guess, walk, RULE_JIT) : stop;
	case RULE_NONE:
		return WALK_RARE(walk_by_guess, walk, rule->kind);
	default:
		return STOP_UNSUPPORTED;
	}
}

#include "rescue.h"
#include ARCH_NARROW_H
