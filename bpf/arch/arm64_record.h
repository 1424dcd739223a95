/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The part of guess.h that is about arm64. A frame record may lie anywhere in its frame, so it does
 * not give the caller's stack pointer, only a lower bound. That is kept as the value of an unknown
 * sp, until a frame with a rule says where its own record lies.
 */
#pragma once

/*
 * A function that has made a call has its own address in the link register. So an address in code
 * with rules, which this function's is not, must be the caller's.
 */
INLINE enum stop walk_links_to_caller(struct walk *walk, __u64 link, bool *ret)
{
	const struct rule *rule;
	enum stop stop = walk_find(walk, link - 1, &rule);

	*ret = !stop && rule->kind != RULE_NONE && rule->kind != RULE_JIT;
	return stop == STOP_TABLE_PENDING ? stop : WALK_ON;
}

/* Where the function starts that a return address was called with; 0 if that cannot be told. */
INLINE enum stop walk_callee(struct walk *walk, __u64 return_address, __u64 *ret)
{
	__u64 code = 0;
	enum stop stop = walk_code(walk, return_address - 8, &code);

	*ret = !stop && code_direct_call(code) ? return_address + code_direct_call(code) : 0;
	return stop == STOP_TABLE_PENDING ? stop : WALK_ON;
}

/*
 * Compilers give a leaf no record even where they keep frame pointers. Both return addresses follow
 * calls, which tell where their callees start. If one reaches from there to pc, and the other to
 * the link, and the two do not meet, then the link is in another function: the record's owner.
 * Where the calls do not tell, it returns STOP_GAP unless pc and the link follow one prologue.
 */
INLINE enum stop walk_links_to_owner(struct walk *walk, __u64 link, __u64 saved_link, bool *ret)
{
	__u64 pc = walk->registers.value[R_PC];
	__u64 leaf = 0, owner = 0;
	enum stop stop = walk_callee(walk, link, &leaf);

	if (!stop && leaf && leaf <= pc)
		stop = walk_callee(walk, saved_link, &owner);
	*ret = owner && owner <= link && (pc < owner || link <= leaf);
	if (stop || owner || leaf > pc)
		return stop;
	stop = walk_in_code(walk, link - 1);
	if (stop)
		return stop == STOP_TABLE_PENDING ? stop : WALK_ON;

	__u64 prologue = WALK_RARE(walk_prologue_before, walk, pc);

	if (prologue <= NOT_AT_HAND || leaf > prologue)
		return STOP_GAP;
	return prologue == WALK_RARE(walk_prologue_before, walk, link) ? WALK_ON : STOP_GAP;
}

/*
 * Reads the frame record. An interrupted function may have none, or none yet, or none left.
 * STOP_GAP means that it was read, but may be the caller's.
 */
INLINE enum stop walk_frame_record(struct walk *walk, struct caller *caller)
{
	__u64 sp = walk->registers.value[R_SP];
	__u64 fp = walk->registers.value[R_FP];
	__u64 link = without_signature(walk->registers.value[R_RETURN]);
	__u64 code = 0;

	if (!(walk->registers.known & R_BIT(R_FP)))
		return STOP_NO_INFO;
	if (!walk->after_call && walk_code(walk, walk_address(walk), &code) == STOP_TABLE_PENDING)
		return STOP_TABLE_PENDING;
	code = code_body(code);

	*caller = (struct caller){ .pc = link, .sp = sp, .fp = fp, .known = R_BIT(R_FP) };
	if (code_is_return(code) || code_pushes_fp(code)) {
		caller->known |= R_BIT(R_SP);
		return WALK_ON;
	}

	__u64 record = code_sets_fp(code) ? sp : fp;
	__u64 saved_fp = 0, saved_link = 0;
	/* Go's record starts a word below its stack pointer. */
	bool has_record = record % 8 == 0 && record + 8 - sp <= MAX_GUESSED_FRAME &&
			  walk_load(walk, record, &saved_fp) &&
			  walk_load(walk, record + 8, &saved_link);

	enum stop stop = WALK_ON;

	if (!walk->after_call && !(has_record && without_signature(saved_link) == link)) {
		bool is_leaf = false;

		stop = walk_links_to_caller(walk, link, &is_leaf);
		if (!stop && !is_leaf && has_record)
			stop = walk_links_to_owner(walk, link, without_signature(saved_link),
						   &is_leaf);
		if (stop == STOP_TABLE_PENDING || is_leaf)
			return stop;
	}
	if (!has_record)
		return STOP_NO_INFO;
	caller->pc = without_signature(saved_link);
	caller->sp = record + 16;
	caller->fp = saved_fp;
	return stop;
}

/* A call leaves nothing on the stack here. */
INLINE __u64 walk_from_frameless_leaf(const struct walk *walk, __u64 prologue)
{
	(void)walk, (void)prologue;
	return STOP_GAP;
}

/* Generated code that makes a call keeps a frame record here. */
INLINE __u64 walk_by_epilogue(const struct walk *walk, __u64 pc)
{
	(void)walk, (void)pc;
	return STOP_NO_INFO;
}

INLINE __u64 walk_epilogue_fits(const struct walk *walk, __u64 pc)
{
	(void)walk, (void)pc;
	return NOT_FOUND;
}

INLINE __u64 walk_epilogue_in_block(const struct walk *walk, __u64 word)
{
	(void)walk, (void)word;
	return NOT_AT_HAND;
}

/* For a rule that needs a lost sp: if it saves a frame record, the frame pointer points there. */
INLINE enum stop walk_cfa_by_record(const struct walk *walk, const struct rule *rule, __u64 *ret)
{
	if ((rule->kind != RULE_STEP && rule->kind != RULE_DERIVED) || rule->cfa_reg != R_SP ||
	    rule->fp_from != (FROM_MEMORY | R_CFA) || rule->ra_from != rule->fp_from ||
	    rule->ra_offset - (__s64)rule->fp_offset != 8 || !walk_register(walk, R_FP, ret))
		return STOP_LOST_REGISTER;
	*ret -= rule->fp_offset;
	return WALK_ON;
}

/* The places in Go's runtime that have never moved: g.m, m.g0 and g.sched.sp. */
#define GO_G_M 48
#define GO_M_G0 0
#define GO_G_SP 56

/* No rule restores x28. Go's code never changes it, and the check tells if some other code has. */
INLINE bool walk_running_goroutine_sp(struct walk *walk, const struct rule *rule, __u64 *ret)
{
	__u64 g0 = walk->registers.value[R_GO];
	__u64 thread = 0, its_g0 = 0, g = 0;

	return walk_load(walk, g0 + GO_G_M, &thread) &&
	       walk_load(walk, thread + GO_M_G0, &its_g0) && its_g0 == g0 &&
	       walk_load(walk, thread + rule->cfa_addend, &g) && walk_load(walk, g + GO_G_SP, ret);
}

INLINE bool walk_calling_goroutine_sp(struct walk *walk, __u64 *ret)
{
	__u64 sp = 0, g = 0, depth = 0;

	if (!walk_register(walk, R_SP, &sp) || !walk_load(walk, sp, &g) ||
	    !walk_load(walk, sp + 8, &depth) || !walk_load(walk, g + GO_G_STACK_TOP, ret))
		return false;
	*ret -= depth;
	return true;
}

INLINE enum stop walk_to_goroutine(struct walk *walk, const struct rule *rule)
{
	struct caller caller = { .known = R_BIT(R_SP) | R_BIT(R_FP) };
	__u64 sp = 0;
	bool is_found = rule->cfa_reg == R_GO ? walk_running_goroutine_sp(walk, rule, &sp)
					      : walk_calling_goroutine_sp(walk, &sp);

	if (!is_found || !walk_load(walk, sp, &caller.pc) || !walk_load(walk, sp - 8, &caller.fp))
		return STOP_UNREADABLE;
	caller.sp = sp + rule->cfa_offset;
	walk_enter(walk, &caller);
	return WALK_ON;
}
