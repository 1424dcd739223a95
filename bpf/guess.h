/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The part of walk.h that goes by evidence where it has no rule: the step by the frame pointer, and
 * the judging of a return address of zero.
 *
 * A function that leaves the frame pointer alone has none of its own, so a step from it would pass
 * over every caller up to the one that set it. Their return addresses then lie between the stack
 * pointer and the frame record, and we look for them. But a frame also holds what earlier calls
 * left in it. So a word that could be a return address is only a suspect, and is cleared if a
 * prologue shows that it lies within the frame. One that is not cleared puts a gap in the stack.
 */
#pragma once

#define SMALLEST_PAGE 4096

/* How far the searches go. What lies beyond them has not been shown. */
#define MAX_SEARCHED_SLOTS 256
#define MAX_FUNCTION_SIZE 8192
#define MAX_PROLOGUE_INSTRUCTIONS 24
#define CODE_BLOCK 64

/* Answers that are no address. */
#define NOT_FOUND 0
#define NOT_AT_HAND 1

/* Leaves `ret` alone if the code is not at hand. */
INLINE enum stop walk_follows_call(struct walk *walk, __u64 pc, bool *ret)
{
	__u64 code = 0;
	enum stop stop = walk_code(walk, pc - 8, &code);

	if (!stop)
		*ret = code_direct_call(code) || code_indirect_call(code);
	return stop;
}

/* What the instruction before a return address calls. */
struct callee {
	enum {
		CALLEE_NONE, /* it is no call */
		CALLEE_ANY,
		CALLEE_STUB,
		CALLEE_WITH_RULES,
		CALLEE_WITHOUT_RULES,
	} kind;
	__u64 start; /* these two for a direct call */
	__u64 code;
};

INLINE enum stop walk_find_callee(struct walk *walk, __u64 pc, struct callee *ret)
{
	const struct rule *rule;
	__u64 code;
	enum stop stop = walk_code(walk, pc - 8, &code);

	*ret = (struct callee){ .kind = CALLEE_NONE };
	if (stop)
		return stop;
	if (code_indirect_call(code))
		ret->kind = CALLEE_ANY;
	if (ret->kind == CALLEE_ANY || !code_direct_call(code))
		return WALK_ON;

	ret->start = pc + code_direct_call(code);
	ret->kind = CALLEE_STUB;
	stop = walk_code(walk, ret->start, &ret->code);
	if (stop || code_is_stub(code_body(ret->code)))
		return stop;
	stop = walk_find(walk, ret->start, &rule);
	/* A function whose entry has a derived rule may have none further on, and a builtin
	 * may jump to generated code. */
	if (!stop)
		ret->kind = rule->kind == RULE_NONE || rule->kind == RULE_JIT ||
					    rule->kind == RULE_DERIVED || rule->kind == RULE_BUILTIN
				    ? CALLEE_WITHOUT_RULES
				    : CALLEE_WITH_RULES;
	return stop;
}

/* Where a callee sets the frame pointer, if it opens with that; or NOT_FOUND. */
INLINE __u64 callee_prologue(const struct callee *callee)
{
	__u64 code = code_body(callee->code);

	if (callee->kind != CALLEE_WITHOUT_RULES || !code_pushes_fp(code) ||
	    !code_sets_fp(code >> 8 * PUSH_FP_LENGTH))
		return NOT_FOUND;
	return callee->start + (code == callee->code ? 0 : 4) + PUSH_FP_LENGTH;
}

/* The last place that sets the frame pointer, in the block of code that ends at about `end`. */
INLINE __u64 walk_prologue_in_block(struct walk *walk, __u64 end)
{
	__u64 word = (end - 1) & -8ULL;
	__u64 low = 0, high = 0;

	/* The kernel side reads ahead, so this spares it many reads as we go backwards. */
	if (!walk_load(walk, word & -(__u64)SMALLEST_PAGE, &low))
		return NOT_AT_HAND;
	if (!walk_load(walk, word + 8, &high))
		high = 0;
#pragma GCC unroll 1
	for (int i = 0; i < CODE_BLOCK / 8; i++, word -= 8, high = low) {
		if (!walk_load(walk, word, &low))
			return NOT_AT_HAND;
#pragma GCC unroll 8
		for (int at = 8 - CODE_ALIGNMENT; at >= 0; at -= CODE_ALIGNMENT)
			if (code_bases_fp(low >> 8 * at | high << (63 - 8 * at) << 1) &&
			    word + at < end)
				return word + at;
	}
	return NOT_FOUND;
}

/* The nearest such place before an address: its function's, if that keeps a frame pointer. */
INLINE __u64 walk_prologue_before(struct walk *walk, __u64 end)
{
	for (int i = 0; i < MAX_FUNCTION_SIZE / CODE_BLOCK; i++) {
		__u64 found = WALK_RARE(walk_prologue_in_block, walk, end);

		if (found)
			return found == NOT_AT_HAND && i > 0 ? NOT_FOUND : found;
		end = ((end - 1) & -8ULL) + 8 - CODE_BLOCK;
	}
	return NOT_FOUND;
}

/* How many bytes a prologue takes below its frame record, at least; or NOT_AT_HAND for now. */
INLINE __u64 walk_frame_size(struct walk *walk, __u64 prologue)
{
	__u64 size = 0, code = 0;

#pragma GCC unroll 1
	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS; i++) {
		enum stop stop = walk_code(walk, prologue, &code);
		__u64 length = stop ? 0 : code_grows_frame(code, &size);

		if (stop == STOP_TABLE_PENDING)
			return NOT_AT_HAND;
		if (!length)
			break;
		OPAQUE(length);
		prologue += length;
	}
	return size & -8ULL;
}

/* This place in Go's runtime has never moved: g.stack.hi. */
#define GO_G_STACK_TOP 8

/* The steps that depend on how the machine lays out a frame. */
#include ARCH_RECORD_H

/* Returns STOP_GAP if a slot of the stack could hold the last frame's own return address. */
INLINE __u64 walk_check_slot(struct walk *walk, __u64 slot)
{
	struct callee callee;
	__u64 pc = 0, below = 0;

	if (!walk_load(walk, slot, &pc))
		return STOP_GAP;
	pc = without_signature(pc);
	/* Code that moves a return address, to make room for arguments, leaves a copy behind. */
	if (pc < SMALLEST_PAGE || (walk->after_call && pc == walk->registers.value[R_PC]))
		return WALK_ON;

	enum stop stop = walk_in_code(walk, pc - 1);

	if (stop)
		return stop == STOP_TABLE_PENDING ? stop : WALK_ON;

	/* HotSpot saves the frame pointer without setting it, and its interpreter forges calls. */
	bool is_record = walk_load(walk, slot - 8, &below) && below == walk->registers.value[R_FP];

	if (HAS_LINK_REGISTER && !is_record)
		return WALK_ON;
	stop = walk_find_callee(walk, pc, &callee);
	if (stop)
		return stop == STOP_TABLE_PENDING ? stop : STOP_GAP;
	if (callee.kind == CALLEE_WITH_RULES || callee_prologue(&callee))
		return WALK_ON;
	/* No PLT leads to generated code, and a call over one jump stays within its function. */
	if (walk->in_jit && (callee.kind == CALLEE_STUB || callee.start == pc + JUMP_LENGTH))
		return WALK_ON;
	return callee.kind != CALLEE_NONE || is_record ? STOP_GAP : WALK_ON;
}

/* The lowest suspect slot below a frame record; NOT_FOUND; or NOT_AT_HAND for now. */
INLINE __u64 walk_first_suspect(struct walk *walk, __u64 record)
{
	__u64 slot = walk->registers.value[R_SP];

#pragma GCC unroll 1
	for (int i = 0; i < MAX_SEARCHED_SLOTS && slot < record; i++, slot += 8) {
		__u64 stop = WALK_RARE(walk_check_slot, walk, slot);

		if (stop)
			return stop == STOP_TABLE_PENDING ? NOT_AT_HAND : slot;
	}
	return slot < record ? slot : NOT_FOUND;
}

/* Returns STOP_GAP unless a slot lies in the frame that a prologue makes below a record. */
INLINE enum stop walk_clear_slot(struct walk *walk, __u64 prologue, __u64 record, __u64 slot)
{
	if (prologue <= NOT_AT_HAND)
		return STOP_GAP;

	__u64 size = WALK_RARE(walk_frame_size, walk, prologue);

	if (size == NOT_AT_HAND)
		return STOP_TABLE_PENDING;
	return record - slot <= size && size <= record - walk->registers.value[R_SP] ? WALK_ON
										     : STOP_GAP;
}

/*
 * Returns STOP_GAP unless a record is shown to be the last frame's own. `opening` is the prologue
 * of its owner, if known. A frameless leaf may be left by a step of its own, which adds a frame.
 */
INLINE enum stop walk_check_record(struct walk *walk, __u64 record, __u64 opening)
{
	__u64 sp = walk->registers.value[R_SP];

	if (!(walk->registers.known & R_BIT(R_SP)) || record <= sp ||
	    record - sp == walk_recall(walk))
		return WALK_ON;

	__u64 slot = walk_first_suspect(walk, record);

	if (slot == NOT_AT_HAND)
		return STOP_TABLE_PENDING;

	enum stop stop = slot ? walk_clear_slot(walk, opening, record, slot) : WALK_ON;
	__u64 prologue = NOT_AT_HAND;

	if (stop == STOP_GAP) {
		prologue = WALK_RARE(walk_prologue_before, walk, walk_address(walk));
		stop = walk_clear_slot(walk, prologue, record, slot);
	}
	if (!stop)
		walk_remember(walk, record - sp);
	if (stop == STOP_GAP && !walk->after_call && slot == sp && prologue != NOT_AT_HAND)
		return WALK_RARE(walk_from_frameless_leaf, walk, prologue);
	return stop;
}

#define GUESS_CONFIRMED STOP_COUNT

/*
 * Checks a guessed return address. It must lie in code, and in a file's code just after a call.
 * If that call goes straight to a function with rules of its own, the frame pointer was that
 * function's, and trusting it would skip frames. If it goes to one without rules that begins by
 * saving the frame pointer, the guess is confirmed. JIT code is free to forge return addresses.
 *
 * Returns a stop or WALK_ON; or GUESS_CONFIRMED, or in its place the callee's prologue.
 */
INLINE __u64 walk_check_guess(struct walk *walk, __u64 pc)
{
	const struct rule *rule;
	struct callee callee;
	enum stop stop = walk_find(walk, pc - 1, &rule);

	if (stop)
		return stop;
	if (rule->kind == RULE_JIT)
		return GUESS_CONFIRMED;
	stop = walk_find_callee(walk, pc, &callee);
	if (stop)
		return stop;
	if (callee.kind == CALLEE_WITHOUT_RULES && code_pushes_fp(code_body(callee.code)))
		return callee_prologue(&callee) ?: GUESS_CONFIRMED;
	return callee.kind == CALLEE_NONE || callee.kind == CALLEE_WITH_RULES ? STOP_NO_INFO
									      : WALK_ON;
}

/* One step by the frame pointer, through code that has a rule of this kind: NONE or JIT. */
INLINE __u64 walk_by_guess(struct walk *walk, __u64 kind)
{
	struct caller caller = { 0 };
	__u32 depth = walk->depth;

	walk->in_jit = kind == RULE_JIT;

	enum stop stop = walk_frame_record(walk, &caller);
	bool has_gap = stop == STOP_GAP;
	__u64 verdict = stop && !has_gap ? stop : WALK_RARE(walk_check_guess, walk, caller.pc);
	bool confirmed = verdict >= GUESS_CONFIRMED;

	stop = confirmed ? WALK_ON : verdict;
	if (!stop && !has_gap)
		stop = walk_check_record(walk, caller.sp - 16,
					 verdict > GUESS_CONFIRMED ? verdict : NOT_FOUND);
	has_gap |= stop == STOP_GAP;
	if (walk->in_jit && (stop || has_gap) && stop != STOP_TABLE_PENDING) {
		enum stop other = WALK_RARE(walk_by_epilogue, walk, walk->registers.value[R_PC]);

		if (other != STOP_NO_INFO)
			return other;
	}
	if (stop && stop != STOP_GAP)
		return stop == STOP_UNREADABLE ? STOP_NO_INFO : stop;
	if (walk->depth != depth)
		return WALK_ON;
	if (has_gap && depth + 1 >= MAX_USER_FRAMES)
		return STOP_TOO_DEEP;

	walk->guessed = true;
	if (!confirmed && !walk->doubt)
		walk->doubt = depth;
	if (has_gap) {
		walk_emit(walk, GAP_ADDRESS);
		walk->depth++;
	}
	walk_enter(walk, &caller);
	return WALK_ON;
}

/*
 * Checks the return address that a derived rule has found. In a file's code it must follow a call,
 * unless it is one that the kernel or makecontext() has forged. The step is confirmed if that call
 * leads to the code just before the pc, and is otherwise in doubt. An address outside all code ends
 * the walk at its next step, where a rescue may put it right.
 */
INLINE enum stop walk_check_derived(struct walk *walk, __u64 pc)
{
	const struct rule *rule;
	__u64 code = 0;
	enum stop stop = walk_find(walk, pc - 1, &rule);

	if (!stop && rule->kind != RULE_JIT && rule->kind != RULE_SIGNAL &&
	    rule->kind != RULE_OUTERMOST) {
		stop = walk_code(walk, pc - 8, &code);
		if (!stop && !code_direct_call(code) && !code_indirect_call(code))
			stop = STOP_NO_INFO;
	}
	if (stop && stop != STOP_UNKNOWN_CODE)
		return stop == STOP_UNREADABLE ? STOP_NO_INFO : stop;
	if (!walk->doubt && (!code_direct_call(code) ||
			     walk_address(walk) - pc - code_direct_call(code) >= MAX_FUNCTION_SIZE))
		walk->doubt = walk->depth;
	return WALK_ON;
}

/* A thread's own stack is taken to be no larger. It has a root with a rule, and never a zero. */
#define OWN_STACK_SIZE (8 << 20)
#define STACK_TOP_SLACK 64
#define SLOTS_ABOVE_ROOT 16

/* Returns STOP_BAD_FRAME if a slot holds an address that follows a call. */
INLINE __u64 walk_check_above_root(struct walk *walk, __u64 slot)
{
	__u64 pc = 0;
	bool is_call = false;

	if (!walk_load(walk, slot, &pc) || pc < SMALLEST_PAGE)
		return WALK_ON;
	pc = without_signature(pc);

	enum stop stop = walk_in_code(walk, pc - 1);

	if (!stop)
		stop = walk_follows_call(walk, pc, &is_call);
	if (stop == STOP_TABLE_PENDING)
		return stop;
	return is_call ? STOP_BAD_FRAME : WALK_ON;
}

/*
 * Hand-made fibers and bare threads start on a return address of zero, but a wrong rule or a guess
 * finds zeros too. It is a root only where a stack can begin: aligned as the ABI wants, at the end
 * of its memory or away from the thread's own stack, and with no caller's frame just above.
 */
INLINE __u64 walk_judge_zero(struct walk *walk, __u64 cfa)
{
	__u64 page_end = ((cfa - 1) | (SMALLEST_PAGE - 1)) + 1;
	__u64 root = walk_stack_root(walk), word = 0;

	if (walk->doubt || cfa % 16)
		return STOP_BAD_FRAME;
	if ((!root || root - cfa < OWN_STACK_SIZE) &&
	    (page_end - cfa > STACK_TOP_SLACK || walk_load(walk, page_end, &word)))
		return STOP_BAD_FRAME;
	for (int i = 0; i < SLOTS_ABOVE_ROOT; i++, cfa += 8) {
		__u64 stop = WALK_RARE(walk_check_above_root, walk, cfa);

		if (stop)
			return stop;
	}
	return STOP_ROOT;
}
