/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of v8.h that knows how its compilers begin and end a function on arm64. */
#pragma once

#define V8_R_CODE_START 2
#define V8_STORES_CLOSURE 0xa9016fe1 /* stp x1, x27, [sp, #16] */
#define V8_EPILOGUE 10		     /* instructions, after the frame record is taken down */

INLINE __u32 v8_instruction(const struct v8_scratch *scratch, int index)
{
	__u32 code;

	__builtin_memcpy(&code, __builtin_assume_aligned(&scratch->code[4 * index], 4), 4);
	return code;
}

INLINE bool v8_before_prologue(struct walk *walk)
{
	struct v8_scratch *scratch = v8_scratch(walk);
	__u64 done;

	if (!v8_read_prologue(walk, V8_R_CODE_START, &done))
		return false;
	for (int i = 0; i < V8_PROLOGUE / 4; i++)
		if (code_bases_fp(v8_instruction(scratch, i)))
			return done <= 4ULL * i;
	return false;
}

INLINE bool v8_after_epilogue(struct walk *walk)
{
	struct v8_scratch *scratch = v8_scratch(walk);

	if (!walk_peek(walk, scratch->code, 4ULL * V8_EPILOGUE,
		       walk_address(walk) - 4ULL * V8_EPILOGUE))
		return false;
	for (int i = V8_EPILOGUE - 1; i >= 0; i--) {
		__u32 code = v8_instruction(scratch, i);

		if (code_ends_block(code))
			return false;
		if (code_pops_record(code))
			return true;
	}
	return false;
}

/*
 * How far below its record the last frame has been written. A prologue takes four words at once,
 * and stores the context and the closure last. Until then, they are those of an earlier call.
 */
INLINE __u64 v8_frame_size(struct walk *walk)
{
	__u64 size = walk->registers.value[R_FP] - walk->registers.value[R_SP], code = 0;

	if (size == 32 && !walk->after_call && !walk_code(walk, walk_address(walk), &code) &&
	    (__u32)code == V8_STORES_CLOSURE)
		return 0;
	return size;
}

/* Sets the caller's pc, if the last frame has no record of its own. */
INLINE bool v8_find_edge(struct walk *walk, __u64 code, struct caller *caller)
{
	caller->sp = walk->registers.value[R_SP];
	caller->pc = without_signature(walk->registers.value[R_RETURN]);
	return code_is_return(code) || code_sets_fp(code) || code_pushes_fp(code) ||
	       v8_before_prologue(walk) || v8_after_epilogue(walk);
}
