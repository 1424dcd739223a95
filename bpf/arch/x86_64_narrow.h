/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The part of walk.h that is about i386 processes. Their tables are like any other, with each
 * register under its wider name, but their words have four bytes. Only the commonest rules are
 * followed. Code without rules, which includes their vDSO, is left by its frame pointer.
 */
#pragma once

#define NARROW_WORD 4ULL

INLINE bool walk_is_narrow(const struct walk *walk)
{
	return walk->registers.known & R_ARE_NARROW;
}

INLINE bool narrow_load(struct walk *walk, __u32 address, __u64 *ret)
{
	__u64 pair = 0;

	if (address % NARROW_WORD || !walk_load(walk, address - address % 8, &pair))
		return false;
	*ret = (__u32)(pair >> address % 8 * 8);
	return true;
}

INLINE enum stop narrow_recover(struct walk *walk, __u8 from, __s32 offset, __u64 cfa, __u64 *ret)
{
	enum stop stop = walk_recover(walk, from & FROM_REG_MASK, offset, cfa, ret);

	return stop || !(from & FROM_MEMORY) || narrow_load(walk, *ret, ret) ? stop
									     : STOP_UNREADABLE;
}

/* A guess may get the caller's sp wrong, so every return address after one is checked. */
INLINE enum stop narrow_enter(struct walk *walk, struct caller *caller, bool is_guess, bool has_gap)
{
	bool is_call = !is_guess && !walk->guessed;
	enum stop stop = is_call ? WALK_ON : walk_in_code(walk, caller->pc - 1);

	if (!stop && !is_call)
		stop = walk_follows_call(walk, caller->pc, &is_call);
	if (!is_call)
		return stop == STOP_TABLE_PENDING || stop == STOP_UNKNOWN_CODE ? stop
									       : STOP_NO_INFO;
	if (walk->depth + has_gap >= MAX_USER_FRAMES)
		return STOP_TOO_DEEP;
	if (has_gap) {
		walk_emit(walk, GAP_ADDRESS);
		walk->depth++;
	}
	walk->guessed |= is_guess;
	caller->known |= R_BIT(R_SP) | R_ARE_NARROW;
	walk_enter(walk, caller);
	return WALK_ON;
}

INLINE enum stop narrow_by_rule(struct walk *walk, const struct rule *rule)
{
	struct caller caller = { 0 };
	__u8 from = rule->cfa_reg | (rule->kind == RULE_DEREF ? FROM_MEMORY : 0);
	enum stop stop = narrow_recover(walk, from, rule->cfa_offset, 0, &caller.sp);

	caller.sp = (__u32)(caller.sp + rule->cfa_addend);
	if (!stop)
		stop = narrow_recover(walk, rule->ra_from, rule->ra_offset, caller.sp, &caller.pc);
	if (stop)
		return stop;
	if (!caller.pc ||
	    caller.sp < walk->registers.value[R_SP] + ((rule->ra_from & FROM_MEMORY) ? 1 : 0))
		return STOP_BAD_FRAME;
	if (!narrow_recover(walk, rule->fp_from, rule->fp_offset, caller.sp, &caller.fp))
		caller.known |= R_BIT(R_FP);
	if (!narrow_recover(walk, rule->bx_from, rule->bx_offset, caller.sp, &caller.bx))
		caller.known |= R_BIT(R_BX);
	return narrow_enter(walk, &caller, false, false);
}

/* push %ebp; mov %esp,%ebp */
INLINE bool narrow_code_makes_record(__u64 code)
{
	return (code & 0xffffff) == 0xe58955;
}

/* mov (%esp),REGISTER; ret: how position-independent code learns where it is. */
INLINE bool narrow_code_gets_pc(__u64 code)
{
	return (code & 0xffffc7ff) == 0xc324048b;
}

/* As walk_check_slot(): returns STOP_GAP if a slot could hold the last frame's return address. */
INLINE __u64 narrow_check_slot(struct walk *walk, __u64 slot)
{
	struct callee callee = { .kind = CALLEE_NONE };
	__u64 pc = 0;

	if (!narrow_load(walk, slot, &pc))
		return STOP_GAP;

	enum stop stop = walk_in_code(walk, pc - 1);

	if (!stop)
		stop = walk_find_callee(walk, pc, &callee);
	if (stop == STOP_TABLE_PENDING)
		return stop;
	if (callee.kind == CALLEE_NONE || narrow_code_gets_pc(callee.code))
		return WALK_ON;
	return narrow_code_makes_record(callee.code) &&
			       walk_address(walk) - callee.start > PUSH_FP_LENGTH
		       ? WALK_ON
		       : STOP_GAP;
}

/* Code that only pops and returns, as the vDSO does after every system call. */
INLINE __u64 narrow_by_epilogue(struct walk *walk, __u64 code)
{
	struct caller caller = { .sp = walk->registers.value[R_SP],
				 .fp = walk->registers.value[R_FP],
				 .known = walk->registers.known & R_BIT(R_FP) };

#pragma GCC unroll 1
	for (int i = 0; i < 8; i++, code >>= 8, caller.sp += NARROW_WORD) {
		if ((code & 0xf8) != 0x58)
			break;
		if (code_pops_fp(code) && !narrow_load(walk, caller.sp, &caller.fp))
			return STOP_NO_INFO;
	}
	if ((__u8)code != 0xc3 || !narrow_load(walk, caller.sp, &caller.pc))
		return STOP_NO_INFO;
	caller.sp += NARROW_WORD;
	return narrow_enter(walk, &caller, true, false);
}

INLINE __u64 narrow_by_guess(struct walk *walk, __u64 record)
{
	struct caller caller = { .sp = record + 2 * NARROW_WORD, .known = R_BIT(R_FP) };
	__u64 slot = walk->registers.value[R_SP], code = 0;
	__u64 stop = walk_code(walk, walk->registers.value[R_PC], &code);

	if (stop != STOP_TABLE_PENDING)
		stop = WALK_RARE(narrow_by_epilogue, walk, code);
	if (stop != STOP_NO_INFO)
		return stop;
	if (!(walk->registers.known & R_BIT(R_FP)) || record - slot > MAX_GUESSED_FRAME ||
	    !narrow_load(walk, record, &caller.fp) ||
	    !narrow_load(walk, record + NARROW_WORD, &caller.pc))
		return STOP_NO_INFO;

#pragma GCC unroll 1
	for (int i = 0; i < MAX_SEARCHED_SLOTS; i++, slot += NARROW_WORD) {
		if (slot >= record)
			break;
		stop = WALK_RARE(narrow_check_slot, walk, slot);
		if (stop == STOP_TABLE_PENDING)
			return stop;
		if (stop)
			break;
	}
	return narrow_enter(walk, &caller, true, slot < record);
}

INLINE __u64 walk_narrow_step(struct walk *walk, __u64 address)
{
	const struct rule *rule;
	enum stop stop = walk_find(walk, address, &rule);

	if (stop == STOP_NO_TABLE || (!stop && (rule->kind == RULE_NONE || rule->kind == RULE_JIT)))
		return WALK_RARE(narrow_by_guess, walk, walk->registers.value[R_FP]);
	if (stop)
		return stop;
	if (rule->kind == RULE_STEP ||
	    (rule->kind == RULE_DEREF && rule->cfa_index == FROM_NOWHERE))
		return narrow_by_rule(walk, rule);
	return rule->kind == RULE_OUTERMOST ? STOP_ROOT : STOP_32_BIT;
}
