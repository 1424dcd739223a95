/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of walk.h that follows a RULE_BUILTIN, where V8's step has no frame to mark. */
#pragma once

INLINE bool builtin_has_frame(const struct rule *rule)
{
	return rule->fp_from & FROM_MEMORY;
}

/* The frame pointer is its caller's, so only that one is lost. */
INLINE enum stop walk_over_builtins_caller(struct walk *walk, struct caller *caller)
{
	__u64 fp = walk->registers.value[R_FP];

	*caller = (struct caller){ .sp = fp + 16, .known = R_BIT(R_SP) | R_BIT(R_FP) };
	if (walk->depth + 1 >= MAX_USER_FRAMES)
		return STOP_TOO_DEEP;
	if (!(walk->registers.known & R_BIT(R_FP)) ||
	    fp - walk->registers.value[R_SP] > MAX_GUESSED_FRAME ||
	    !walk_load(walk, fp, &caller->fp) || !walk_load(walk, fp + 8, &caller->pc))
		return STOP_NO_INFO;
	caller->pc = without_signature(caller->pc);
	walk->guessed = true;
	walk->doubt = walk->doubt ?: walk->depth;
	walk_emit(walk, GAP_ADDRESS);
	walk->depth++;
	return WALK_ON;
}

INLINE __u64 walk_by_builtin_rule(struct walk *walk, __u64 address)
{
	const struct rule *rule;
	struct caller caller;
	enum stop stop = walk_find(walk, address, &rule);

	if (stop)
		return stop;
	stop = rule->ra_from == FROM_NOWHERE ? walk_over_builtins_caller(walk, &caller)
					     : walk_caller_by_rule(walk, rule, &caller);
	if (stop)
		return stop;
	/* The rule finds the return address, which with a link register need not end the frame. */
	if (HAS_LINK_REGISTER)
		caller.known &= ~R_BIT(R_SP);
	walk_enter(walk, &caller);
	return WALK_ON;
}
