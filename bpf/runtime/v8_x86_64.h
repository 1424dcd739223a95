/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of v8.h that knows how its compilers begin and end a function on x86-64. */
#pragma once

#define V8_R_CODE_START R_CX
#define V8_BASELINE_ENTRY 15 /* it loads two registers, and calls a builtin to make its frame */

/* Whether the code is `cmp $N,%reg; jg`, or that jump, and then `ret $N`. */
INLINE bool v8_counts_arguments(struct walk *walk, __u64 code)
{
	__u64 pc = walk_address(walk);

	if ((code & 0xf8fffe) == 0xf88348) {
		pc += 4;
		code >>= 32;
	}
	if ((__u16)code == 0x037f)
		return (__u8)(code >> 16) == 0xc2;
	return (__u32)code == 0x00038f0f && !walk_code(walk, pc + 6, &code) && (__u8)code == 0xc2;
}

/* lea (%rsp,%reg,8),%rsp */
INLINE bool v8_drops_arguments(__u64 code)
{
	return (code & 0xc7fffffd) == 0xc4248d48;
}

/* The register of `push %reg; ret`, from r8 on; or 0. */
INLINE __u64 v8_returns_by(__u64 code)
{
	return (code & 0xfff8ff) == 0xc35041 ? R_8 + (code >> 8 & 7) : 0;
}

INLINE bool v8_before_prologue(struct walk *walk)
{
	struct v8_scratch *scratch = v8_scratch(walk);
	__u64 done;

	if (!v8_read_prologue(walk, V8_R_CODE_START, &done))
		return false;
#pragma GCC unroll 1
	for (const __u8 *at = scratch->code; at < scratch->code + V8_PROLOGUE - 3; at++)
		if (code_pushes_fp(at[0]) && code_sets_fp(at[1] | at[2] << 8 | at[3] << 16))
			return done <= (__u64)(at - scratch->code);
	return done <= V8_BASELINE_ENTRY;
}

/* How far below its record the last frame has been written. */
INLINE __u64 v8_frame_size(struct walk *walk)
{
	return walk->registers.value[R_FP] - walk->registers.value[R_SP];
}

/* Sets the caller's pc and sp, if the last frame has no record of its own. */
INLINE bool v8_find_edge(struct walk *walk, __u64 code, struct caller *caller)
{
	__u64 reg = v8_returns_by(v8_drops_arguments(code) ? code >> 32 : code);
	__u64 slot = walk->registers.value[R_SP];

	caller->known |= R_BIT(R_SP);
	caller->sp = slot;
	if (reg)
		return walk_register(walk, reg, &caller->pc);
	if (code_sets_fp(code))
		slot += 8;
	else if (!code_is_return(code) && !(code_pushes_fp(code) && code_sets_fp(code >> 8)) &&
		 !((code & 0xf8ff) == 0x5841 && v8_drops_arguments(code >> 16)) &&
		 !v8_counts_arguments(walk, code) && !v8_before_prologue(walk))
		return false;
	caller->sp = slot + 8;
	return walk_load(walk, slot, &caller->pc);
}
