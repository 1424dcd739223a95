/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The part of walk.h that leaves the code which an interpreter generates. It has no frame pointer,
 * but always a frame of one size: Python's trampolines for perf, PHP's JIT, and YJIT.
 *
 * Other code may be generated in the same process. So the return address must be of a call in the
 * interpreter, and even then the step is in doubt.
 */
#pragma once

INLINE bool generated_may_call(const struct generated_frame *frame, __u64 callee)
{
	return !frame->callee_size || callee - frame->callee_start < frame->callee_size ||
	       callee - frame->cold_start < frame->cold_size;
}

/* Returns STOP_NO_INFO if the last frame is not shown to be such a one. */
INLINE __u64 walk_out_of_generated(struct walk *walk, __u64 unused)
{
	const struct generated_frame *frame = walk_generated_frame(walk);
	const struct registers *registers = &walk->registers;
	struct caller caller = { .sp = registers->value[R_SP] + frame->size,
				 .fp = registers->value[R_FP],
				 .bx = registers->value[R_BX],
				 .known = registers->known &
					  (R_BIT(R_SP) | R_BIT(R_FP) | R_BIT(R_BX)) };
	__u64 code = 0;

	(void)unused;
	if (!frame->size || !(caller.known & R_BIT(R_SP)) ||
	    !generated_may_call(frame, walk_frame_before(walk)) ||
	    !walk_load(walk, caller.sp - 8, &caller.pc) ||
	    caller.pc - frame->caller_start >= frame->caller_size)
		return STOP_NO_INFO;

	enum stop stop = walk_code(walk, caller.pc - 8, &code);

	/* A direct call may lead to a function that jumps on. Only the callee can then vouch. */
	if (stop || !(code_indirect_call(code) || (frame->callee_size && code_direct_call(code))))
		return stop == STOP_TABLE_PENDING ? stop : STOP_NO_INFO;

	/* Some releases give the same code a frame record. */
	__s64 fp_offset = caller.fp == caller.sp - 16 ? -16 : frame->fp_offset;

	if (fp_offset && walk_load(walk, caller.sp + fp_offset, &caller.fp))
		caller.known |= R_BIT(R_FP);
	if (frame->bx_offset && walk_load(walk, caller.sp + frame->bx_offset, &caller.bx))
		caller.known |= R_BIT(R_BX);
	walk->guessed = true;
	walk->doubt = walk->doubt ?: walk->depth;
	walk_enter(walk, &caller);
	return WALK_ON;
}
