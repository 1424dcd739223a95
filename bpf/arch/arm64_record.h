/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The part of walk.h that is about arm64. A frame record may lie anywhere in its frame, so it does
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

/* Reads the frame record. An interrupted function may have none, or none yet, or none left. */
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
	__u64 saved_fp, saved_link;
	/* Go's record starts a word below its stack pointer. */
	bool has_record = record % 8 == 0 && record + 8 - sp <= MAX_GUESSED_FRAME &&
			  walk_load(walk, record, &saved_fp) &&
			  walk_load(walk, record + 8, &saved_link);

	if (!walk->after_call && !(has_record && without_signature(saved_link) == link)) {
		bool is_leaf;
		enum stop stop = walk_links_to_caller(walk, link, &is_leaf);

		if (stop || is_leaf)
			return stop;
	}
	if (!has_record)
		return STOP_NO_INFO;
	caller->pc = without_signature(saved_link);
	caller->sp = record + 16;
	caller->fp = saved_fp;
	return WALK_ON;
}

/* For a rule that needs a lost sp: if it saves a frame record, the frame pointer points there. */
INLINE enum stop walk_cfa_by_record(const struct walk *walk, const struct rule *rule, __u64 *ret)
{
	if (rule->kind != RULE_STEP || rule->cfa_reg != R_SP ||
	    rule->fp_from != (FROM_MEMORY | R_CFA) || rule->ra_from != rule->fp_from ||
	    rule->ra_offset - (__s64)rule->fp_offset != 8 || !walk_register(walk, R_FP, ret))
		return STOP_LOST_REGISTER;
	*ret -= rule->fp_offset;
	return WALK_ON;
}
