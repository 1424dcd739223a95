/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The part of walk.h that runs only once a step has failed, and so costs a whole stack nothing.
 * Like a step, a rescue either succeeds or leaves the walk as it was.
 */
#pragma once

/* Puts back the return address that a return probe has replaced with the kernel's trampoline. */
INLINE bool walk_undivert(struct walk *walk)
{
	for (int i = 0; walk->after_call && i < MAX_DIVERTED; i++) {
		const struct diverted_return *diverted = &walk->diverted[i];

		if (diverted->pc && diverted->sp == walk->registers.value[R_SP] &&
		    diverted->pc != walk->registers.value[R_PC]) {
			walk->registers.value[R_PC] = diverted->pc;
			walk->depth--;
			walk_push(walk, true);
			return true;
		}
	}
	return false;
}

/*
 * Rules restore few registers, so the others keep their values from the innermost frame. CFI that
 * holds its CFA in a scratch register across a call knows that the callee leaves that alone. Any
 * other register may have been saved and reused, so the step is then in doubt.
 */
INLINE __u64 walk_by_inherited_register(struct walk *walk, __u64 stop)
{
	const struct rule *rule;
	struct caller caller;
	enum stop found = walk_find(walk, walk_address(walk), &rule);
	bool is_call = false;

	if (found)
		return found;

	__u64 known = walk->registers.known, bit = R_BIT(rule->cfa_reg % 64);
	bool is_derived = rule_is_derived(rule);

	/* Assembly keeps its return address in a scratch register too, to call a subroutine. */
	if (HAS_LINK_REGISTER && is_derived && rule->cfa_reg == R_SP && rule->ra_from < R_FP)
		bit = R_BIT(rule->ra_from % 64);
	if ((rule->kind != RULE_STEP && rule->kind != RULE_DEREF && !is_derived) ||
	    !(known & R_BIT(R_SP)) || bit & (known | R_BIT(R_FP) | R_BIT(R_BX)))
		return stop;
	walk->registers.known |= bit;
	found = walk_caller_by_rule(walk, rule, &caller);
	walk->registers.known = known;
	if (!found)
		found = walk_follows_call(walk, caller.pc, &is_call);
	if (!is_call)
		return found == STOP_TABLE_PENDING ? found : stop;
	if ((is_derived || bit & CALLEE_SAVED) && !walk->doubt)
		walk->doubt = walk->depth;
	walk_enter(walk, &caller);
	return WALK_ON;
}

#define MAX_EXIT_STUB 16 /* bytes of code, up to the end of its call */

/*
 * Fiber libraries forge a return address, of a stub that calls exit() or abort() should the fiber
 * ever return. It follows no call but leads to one, which the stub of a signal's return does not.
 * From there on it is judged as a return address of zero is.
 */
INLINE __u64 walk_judge_forgery(struct walk *walk, __u64 stop)
{
	__u64 pc = walk->registers.value[R_PC], code = 0;
	bool is_call = true;

	if (!walk->after_call || walk->doubt || !(walk->registers.known & R_BIT(R_SP)))
		return stop;

	enum stop found = walk_follows_call(walk, pc, &is_call);

	if (is_call)
		return found == STOP_TABLE_PENDING ? found : stop;
#pragma GCC unroll 1
	for (int end = 4; end <= MAX_EXIT_STUB; end += CODE_ALIGNMENT) {
		found = walk_code(walk, pc + end - 8, &code);
		if (!found && code_direct_call(code))
			found = WALK_RARE(walk_judge_zero, walk, walk->registers.value[R_SP]);
		if (found)
			break;
	}
	return found == STOP_ROOT || found == STOP_TABLE_PENDING ? found : stop;
}

/*
 * Where generated code has no frame pointer, the stack above it is searched for the call that
 * entered it. The walk resumes there, after a gap, and in doubt. If it then fails to reach a root,
 * the word was left by a call that has ended, or more generated code lies above: the search goes
 * on.
 */
#define MAX_RESUME_SLOTS 512
#define MAX_RESUMPTIONS 12
#define MAX_SAVED_REGISTERS 8

enum slot_kind {
	SLOT_OTHER,
	SLOT_ENTRY,	   /* the address after an indirect call in a file */
	SLOT_IN_GENERATED, /* the address after any call in generated code */
	SLOT_PENDING,
};

INLINE __u64 walk_classify_slot(struct walk *walk, __u64 slot)
{
	const struct rule *rule;
	__u64 pc = 0, code = 0;

	if (!walk_load(walk, slot, &pc) || pc < SMALLEST_PAGE)
		return SLOT_OTHER;
	pc = without_signature(pc);

	enum stop stop = walk_in_code(walk, pc - 1);

	if (!stop)
		stop = walk_code(walk, pc - 8, &code);
	if (!stop && !code_direct_call(code) && !code_indirect_call(code))
		return SLOT_OTHER;
	if (!stop)
		stop = walk_find(walk, pc - 1, &rule);
	if (stop)
		return stop == STOP_TABLE_PENDING ? SLOT_PENDING : SLOT_OTHER;
	if (rule->kind == RULE_JIT)
		return SLOT_IN_GENERATED;
	return code_indirect_call(code) ? SLOT_ENTRY : SLOT_OTHER;
}

/* Returns WALK_ON if a frame record could lie at an address. */
INLINE __u64 walk_check_is_record(struct walk *walk, __u64 record)
{
	__u64 pc = 0;

	if (record % 16 || !walk_load(walk, record + 8, &pc))
		return STOP_BAD_FRAME;
	return walk_in_code(walk, without_signature(pc) - 1);
}

/*
 * The code that was entered has left the frame pointer alone, or saved it among its first words.
 * Of those that point at a record, this is the nearest; or NOT_FOUND; or NOT_AT_HAND for now.
 */
INLINE __u64 walk_callers_record(struct walk *walk, __u64 slot)
{
	__u64 nearest = MAX_GUESSED_FRAME;

#pragma GCC unroll 1
	for (__u64 i = 0; i <= MAX_SAVED_REGISTERS; i++) {
		__u64 record = walk->search.fp;

		if ((i > 0 && !walk_load(walk, slot - 8 * i, &record)) || record - slot >= nearest)
			continue;

		__u64 stop = WALK_RARE(walk_check_is_record, walk, record);

		if (stop == STOP_TABLE_PENDING)
			return NOT_AT_HAND;
		if (!stop)
			nearest = record - slot;
	}
	return nearest < MAX_GUESSED_FRAME ? slot + nearest : NOT_FOUND;
}

INLINE __u64 walk_resume_at(struct walk *walk, __u64 slot)
{
	struct caller caller = { .sp = slot + 8, .known = CALL_PUSHES ? R_BIT(R_SP) : 0 };

	caller.fp = WALK_RARE(walk_callers_record, walk, slot);
	if (caller.fp == NOT_AT_HAND)
		return STOP_TABLE_PENDING;
	if (!walk_load(walk, slot, &caller.pc))
		return STOP_NO_INFO;
	caller.pc = without_signature(caller.pc);
	caller.known |= caller.fp ? R_BIT(R_FP) : 0;

	walk->guessed = true;
	walk->depth = walk->doubt = walk->doubt ?: walk->depth;
	walk_emit(walk, GAP_ADDRESS);
	walk->depth++;
	walk_enter(walk, &caller);
	return WALK_ON;
}

/* An epilogue near the last frame's address that fits; or NOT_FOUND. */
INLINE __u64 walk_find_epilogue(struct walk *walk, __u64 address)
{
	__u64 block = (address - MAX_FUNCTION_SIZE) & -(__u64)CODE_BLOCK;

#pragma GCC unroll 1
	for (int i = 0; i < 2 * MAX_FUNCTION_SIZE / CODE_BLOCK; i++, block += CODE_BLOCK) {
		__u64 found = WALK_RARE(walk_epilogue_in_block, walk, block);

		if (found > NOT_AT_HAND)
			return found;
	}
	return NOT_FOUND;
}

/* The same, remembered as a distance. That is made odd, so that it is never taken for a size. */
INLINE __u64 walk_fitting_epilogue(struct walk *walk)
{
	__u64 address = walk_address(walk), memory = walk_recall(walk);
	__u64 none = 4ULL * MAX_FUNCTION_SIZE + 1;
	__u64 epilogue = address + ((__s64)memory >> 1);

	if (memory == none)
		return NOT_FOUND;
	if (memory % 2 && WALK_RARE(walk_epilogue_fits, walk, epilogue))
		return epilogue;
	epilogue = WALK_RARE(walk_find_epilogue, walk, address);
	walk_remember(walk, epilogue ? 2 * (epilogue - address) + 1 : none);
	return epilogue;
}

/* Returns WALK_ON if no slot below this one holds a return address in generated code. */
INLINE __u64 walk_check_one_frame(struct walk *walk, __u64 end)
{
	__u64 slot = walk->registers.value[R_SP];

#pragma GCC unroll 1
	for (int i = 0; i < MAX_RESUME_SLOTS; i++, slot += 8) {
		if (slot >= end)
			return WALK_ON;

		__u64 found = WALK_RARE(walk_classify_slot, walk, slot);

		if (found == SLOT_PENDING || found == SLOT_IN_GENERATED)
			return found == SLOT_PENDING ? STOP_TABLE_PENDING : STOP_NO_INFO;
	}
	return STOP_NO_INFO;
}

/*
 * There is no gap if the generated code is all one function, with an epilogue nearby that leads to
 * an entry. `nearest` is the lowest slot that could be one. Returns STOP_NO_INFO otherwise.
 */
INLINE enum stop walk_resume_without_gap(struct walk *walk, __u64 nearest)
{
	enum stop stop = WALK_RARE(walk_check_one_frame, walk, nearest);

	if (stop)
		return stop;

	__u64 epilogue = walk_fitting_epilogue(walk);
	__u64 slot = epilogue ? WALK_RARE(walk_epilogue_fits, walk, epilogue) : NOT_FOUND;

	if (!slot)
		return STOP_NO_INFO;
	if (slot != nearest)
		stop = WALK_RARE(walk_check_one_frame, walk, slot);
	if (!stop)
		stop = WALK_RARE(walk_by_epilogue, walk, epilogue);
	if (!stop)
		walk->doubt = walk->depth - 1;
	return stop;
}

/* Moves the search on to the next call that may have entered generated code: STOP_GAP if found. */
INLINE __u64 walk_search_on(struct walk *walk, __u64 slot)
{
#pragma GCC unroll 1
	for (int i = 0; i < MAX_RESUME_SLOTS; i++, slot += 8) {
		if (slot >= walk->search.end)
			break;

		__u64 found = WALK_RARE(walk_classify_slot, walk, slot);

		if (found == SLOT_PENDING)
			return STOP_TABLE_PENDING;
		if (found == SLOT_ENTRY) {
			walk->search.next = slot;
			return STOP_GAP;
		}
	}
	return STOP_NO_INFO;
}

INLINE __u64 walk_resume(struct walk *walk, __u64 stop)
{
	struct stack_search *search = &walk->search;

	if (!search->resumptions) {
		search->next = walk->registers.value[R_SP] & -8ULL;
		search->end = search->next + 8ULL * MAX_RESUME_SLOTS;
		search->fp = walk->registers.value[R_FP];
	}
	/* Going back to the doubt would leave a VM's marks on other frames than their own. */
	if (search->resumptions >= MAX_RESUMPTIONS ||
	    (walk->doubt && walk->marks && walk->marked_depth > walk->doubt) ||
	    (walk->doubt ?: walk->depth) + 2 > MAX_USER_FRAMES)
		return stop;

	__u64 found = WALK_RARE(walk_search_on, walk, search->next);

	if (found != STOP_GAP)
		return found == STOP_TABLE_PENDING ? found : stop;
	found = CALL_PUSHES && !walk->doubt && !walk_has_vm(walk)
			? walk_resume_without_gap(walk, search->next)
			: STOP_NO_INFO;
	if (found == STOP_NO_INFO) {
		found = WALK_RARE(walk_resume_at, walk, search->next);
		search->next += found ? 0 : 8;
	}
	search->resumptions += !found;
	return found;
}

/* Returns WALK_ON if a walk that has stopped for this reason can go on after all. */
INLINE __u64 walk_rescue(struct walk *walk, __u64 stop)
{
	const struct rule *rule;

	if (stop == STOP_ROOT || stop == STOP_TABLE_PENDING || stop == STOP_UNSUPPORTED ||
	    stop == STOP_TOO_DEEP || !(walk->registers.known & R_BIT(R_PC)))
		return stop;
	if (stop == STOP_UNKNOWN_CODE && walk_undivert(walk))
		return WALK_ON;
	if (stop == STOP_LOST_REGISTER)
		stop = WALK_RARE(walk_by_inherited_register, walk, stop);
	if (stop == WALK_ON || stop == STOP_TABLE_PENDING)
		return stop;
	if (walk->search.resumptions) {
		stop = STOP_NO_INFO;
	} else {
		enum stop found = walk_find(walk, walk_address(walk), &rule);

		if (found)
			return found == STOP_TABLE_PENDING ? found : stop;
		if (rule->kind != RULE_JIT)
			return WALK_RARE(walk_judge_forgery, walk, stop);
	}
	/* The guess may have led to code that user space knows of. */
	return WALK_CAN_DEFER && stop == STOP_UNKNOWN_CODE ? stop : walk_resume(walk, stop);
}
