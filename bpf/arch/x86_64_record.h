/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of guess.h that is about x86-64, where a frame record lies at the top of its frame. */
#pragma once

/* Reads the frame record. An interrupted function may be building it, or have taken it down. */
INLINE enum stop walk_frame_record(struct walk *walk, struct caller *caller)
{
	__u64 sp = walk->registers.value[R_SP];
	__u64 record = walk->registers.value[R_FP];
	__u64 code = 0;

	if (!(walk->registers.known & R_BIT(R_FP)))
		return STOP_NO_INFO;
	if (!walk->after_call && walk_code(walk, walk_address(walk), &code) == STOP_TABLE_PENDING)
		return STOP_TABLE_PENDING;
	code = code_body(code);
	caller->known = R_BIT(R_FP) | R_BIT(R_SP);

	if (code_is_return(code) || (code_pushes_fp(code) && code_sets_fp(code >> 8))) {
		caller->fp = record;
		caller->sp = sp + 8;
	} else {
		if (code_sets_fp(code))
			record = sp;
		if (record % 8 || record - sp > MAX_GUESSED_FRAME ||
		    !walk_load(walk, record, &caller->fp))
			return STOP_NO_INFO;
		caller->sp = record + 16;
	}
	return walk_load(walk, caller->sp - 8, &caller->pc) ? WALK_ON : STOP_NO_INFO;
}

#define FRAME_EDGE 24 /* bytes of code */

/* Whether a frame is built just after the pc, or was taken down just before it. */
INLINE bool walk_at_frame_edge(struct walk *walk)
{
	__u64 pc = walk_address(walk), code = 0;

#pragma GCC unroll 1
	for (int i = 0; i < FRAME_EDGE; i++)
		if ((walk_load(walk, pc + i, &code) && code_pushes_fp(code) &&
		     code_sets_fp(code >> 8)) ||
		    (walk_load(walk, pc - 4 - i, &code) && code_drops_frame(code)))
			return true;
	return false;
}

/*
 * For a leaf whose code is at hand, with a suspect on top of the stack that is in no frame. That is
 * its return address if the call leads here, or if the leaf is between frames. An interpreter's
 * handlers are reached by jumps, so in a file it is enough that a `prologue` was found nearby.
 */
INLINE __u64 walk_from_frameless_leaf(struct walk *walk, __u64 prologue)
{
	struct callee callee;
	__u64 pc = 0;

	if (!walk_load(walk, walk->registers.value[R_SP], &pc))
		return STOP_GAP;

	enum stop stop = walk_find_callee(walk, pc, &callee);

	if (stop || callee.kind == CALLEE_NONE)
		return stop == STOP_TABLE_PENDING ? stop : STOP_GAP;
	if (walk_address(walk) - callee.start >= MAX_FUNCTION_SIZE && (walk->in_jit || !prologue) &&
	    !walk_at_frame_edge(walk))
		return STOP_GAP;
	walk->guessed = true;
	walk_enter(walk, &(struct caller){ .pc = pc,
					   .sp = walk->registers.value[R_SP] + 8,
					   .fp = walk->registers.value[R_FP],
					   .known = R_BIT(R_SP) | R_BIT(R_FP) });
	return WALK_ON;
}

#define MAX_EPILOGUE_INSTRUCTIONS 10

/* Runs the code at `pc` on the last frame. Returns STOP_NO_INFO unless it only frees it and
 * returns. */
INLINE enum stop walk_run_epilogue(struct walk *walk, __u64 pc, struct caller *ret)
{
	__u64 code = 0;

	*ret = (struct caller){ .sp = walk->registers.value[R_SP],
				.fp = walk->registers.value[R_FP],
				.known = R_BIT(R_SP) | (walk->registers.known & R_BIT(R_FP)) };
#pragma GCC unroll 1
	for (int i = 0; i < MAX_EPILOGUE_INSTRUCTIONS; i++) {
		enum stop stop = walk_code(walk, pc, &code);

		if (stop)
			return stop == STOP_TABLE_PENDING ? stop : STOP_NO_INFO;
		if (code_pops_fp(code) && !walk_load(walk, ret->sp, &ret->fp))
			return STOP_NO_INFO;

		__u64 length = code_shrinks_frame(code, &ret->sp);

		if (!length)
			break;
		OPAQUE(length);
		pc += length;
	}
	if ((__u8)code != 0xc3 || ret->sp < walk->registers.value[R_SP] ||
	    !walk_load(walk, ret->sp, &ret->pc))
		return STOP_NO_INFO;
	ret->sp += 8;
	return WALK_ON;
}

/* A step by an epilogue. Generated stubs often have nothing else after their call. */
INLINE __u64 walk_by_epilogue(struct walk *walk, __u64 pc)
{
	struct caller caller;
	bool is_call = false;
	enum stop stop = walk_run_epilogue(walk, pc, &caller);

	if (!stop)
		stop = walk_follows_call(walk, caller.pc, &is_call);
	if (!is_call)
		return stop == STOP_TABLE_PENDING ? stop : STOP_NO_INFO;
	walk->guessed = true;
	walk_enter(walk, &caller);
	return WALK_ON;
}

/* The slot by which an epilogue would return, if that leads to an indirect call; or NOT_FOUND. */
INLINE __u64 walk_epilogue_fits(struct walk *walk, __u64 pc)
{
	struct caller caller;
	__u64 code = 0;

	if (walk_run_epilogue(walk, pc, &caller) || walk_code(walk, caller.pc - 8, &code) ||
	    !code_indirect_call(code))
		return NOT_FOUND;
	return caller.sp - 8;
}

/* The first epilogue that fits, in a block of code; NOT_FOUND; or NOT_AT_HAND. */
INLINE __u64 walk_epilogue_in_block(struct walk *walk, __u64 word)
{
	__u64 low = 0, high = 0;

	if (!walk_load(walk, word, &low))
		return NOT_AT_HAND;
#pragma GCC unroll 1
	for (int i = 0; i < CODE_BLOCK / 8; i++, word += 8, low = high) {
		if (!walk_load(walk, word + 8, &high))
			high = 0;
#pragma GCC unroll 8
		for (int at = 0; at < 8; at++)
			if (code_adds_to_sp(low >> 8 * at | high << (63 - 8 * at) << 1) &&
			    WALK_RARE(walk_epilogue_fits, walk, word + at))
				return word + at;
	}
	return NOT_FOUND;
}

/* The stack pointer is never lost here, and a record makes up for no other register. */
INLINE enum stop walk_cfa_by_record(const struct walk *walk, const struct rule *rule,
				    const __u64 *ret)
{
	(void)walk, (void)rule, (void)ret;
	return STOP_LOST_REGISTER;
}

#define GO_CALLBACK_FRAME 40 /* runtime.cgocallback's, with its return address */
#define GO_CALLER_REACH 256

/*
 * Only asmcgocall has this rule here. A copy of a stack does not hold g. But if the walk came
 * through a callback, that ran just below the goroutine's sp, as the frame pointer confirms.
 */
INLINE enum stop walk_to_goroutine(struct walk *walk, const struct rule *rule)
{
	struct caller caller = { .known = R_BIT(R_SP) };
	__u64 slots = walk->registers.value[R_SP] + rule->cfa_addend;
	__u64 depth = 0, g = 0;

	if (walk_load(walk, slots, &depth) && walk_load(walk, slots + 8, &g) &&
	    walk_load(walk, g + GO_G_STACK_TOP, &caller.sp))
		caller.sp -= depth;
	else if (walk->registers.value[R_FP] - walk->switched_from < GO_CALLER_REACH)
		caller.sp = walk->switched_from + GO_CALLBACK_FRAME;
	else
		return STOP_UNREADABLE;
	if (rule->cfa_offset > CALL_PUSHES && walk_load(walk, caller.sp, &caller.fp))
		caller.known |= R_BIT(R_FP);
	caller.sp += rule->cfa_offset;
	if (!walk_load(walk, caller.sp - 8, &caller.pc))
		return STOP_UNREADABLE;
	walk_enter(walk, &caller);
	return WALK_ON;
}
