/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of walk.h with which every step ends. Of the includer, it needs only walk_emit(). */
#pragma once

#include "walk_state.h"

/* What a caller's frame is known by, after any step but a signal's. */
struct caller {
	__u64 pc, sp, fp, bx;
	__u64 known;
};

INLINE void walk_push(struct walk *walk, int after_call)
{
	walk->after_call = after_call;
	walk_emit(walk, walk_address(walk));
	walk->depth++;
}

INLINE void walk_set_caller(struct walk *walk, const struct caller *caller)
{
	walk->registers.value[R_PC] = caller->pc;
	walk->registers.value[R_SP] = caller->sp;
	walk->registers.value[R_FP] = caller->fp;
	walk->registers.value[R_BX] = caller->bx;
	walk->registers.known = caller->known | R_BIT(R_PC);
}

INLINE void walk_enter(struct walk *walk, const struct caller *caller)
{
	walk_set_caller(walk, caller);
	walk_push(walk, true);
}

INLINE bool walk_register(const struct walk *walk, __u64 reg, __u64 *ret)
{
	OPAQUE(reg);
	if (reg >= R_COUNT)
		return false;
	*ret = walk->registers.value[reg];
	return walk->registers.known & R_BIT(reg);
}
