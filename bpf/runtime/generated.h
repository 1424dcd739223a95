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

/*
 * YJIT's frame is smaller while it pushes r13, r12 and rbx, and while it pops them. It is entered
 * for each block that C calls, so ticks often land there. Other frames are not of this size.
 */
INLINE __u64 generated_size(struct walk *walk, __u64 size)
{
	__u64 code = 0;

	if (size != YJIT_FRAME_SIZE || walk->after_call ||
	    walk_code(walk, walk->registers.value[R_PC], &code))
		return size;
	if ((__u8)code == 0x53 || (__u32)code == 0x5d415c41) /* push %rbx, or two pops */
		return 24;
	if ((code & 0xffffff) == 0x535441 || (__u16)code == 0x5d41) /* two pushes, or pop %r13 */
		return 16;
	if ((__u8)code == 0xb8) /* mov $N,%eax */
		code >>= 40;
	return (__u32)code == 0x54415541 || code_is_return(code) ? 8 : size;
}

/* Returns STOP_NO_INFO if the last frame is not shown to be such a one. */
INLINE __u64 walk_out_of_generated(struct walk *walk, __u64 unused)
{
	const struct generated_frame *frame = walk_generated_frame(walk);
	const struct registers *registers = &walk->registers;
	__u64 size = generated_size(walk, frame->size);
	struct caller caller = { .sp = registers->value[R_SP] + size,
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
	if (frame->bx_offset && size == frame->size &&
	    walk_load(walk, caller.sp + frame->bx_offset, &caller.bx))
		caller.known |= R_BIT(R_BX);
	walk->guessed = true;
	walk->doubt = walk->doubt ?: walk->depth;
	walk_enter(walk, &caller);
	return WALK_ON;
}
