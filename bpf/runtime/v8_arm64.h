/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of v8.h that knows how its compilers begin and end a function on arm64. */
#pragma once

#define V8_R_CODE_START 2
#define V8_EPILOGUE 10		  /* instructions, after the frame record is taken down */
#define V8_POPS_RECORD 0xa8c17bfd /* ldp x29, x30, [sp], #16 */

INLINE __u32 v8_instruction(const struct v8_scratch *scratch, int index)
{
	__u32 code;

	__builtin_memcpy(&code, __builtin_assume_aligned(&scratch->code[4 * index], 4), 4);
	return code;
}

INLINE bool v8_before_prologue(struct walk *walk)
{
	struct v8_scratch *scratch = v8_scratch(walk);
	__u64 start = walk->registers.value[V8_R_CODE_START], done = walk_address(walk) - start;

	if (done >= V8_PROLOGUE || start % 32 ||
	    !walk_peek(walk, scratch->code, V8_PROLOGUE, start))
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

		/* A return, a jump or a call: what follows is another block. */
		if (code >> 25 == 0x6b || (code & 0x7c000000) == 0x14000000)
			return false;
		if (code == V8_POPS_RECORD)
			return true;
	}
	return false;
}

/* Sets the caller's pc, if the last frame has no record of its own. */
INLINE bool v8_find_edge(struct walk *walk, __u64 code, struct caller *caller)
{
	caller->sp = walk->registers.value[R_SP];
	caller->pc = without_signature(walk->registers.value[R_RETURN]);
	return code_is_return(code) || code_sets_fp(code) || code_pushes_fp(code) ||
	       v8_before_prologue(walk) || v8_after_epilogue(walk);
}
