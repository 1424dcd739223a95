/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The registers and instructions of arm64. Include "arch.h" instead. */
#pragma once

#define ARCH_NAME "arm64"
#define ARCH_UNAME "aarch64"
#define ARCH_ELF_MACHINE EM_AARCH64

/* DWARF's numbers, which are also those of the instructions and of perf, and one of ours. */
enum reg {
	R_RESULT = 0, /* of a system call */
	R_BX = 19,
	R_GO = 28, /* in Go's code, the current goroutine */
	R_FP,
	R_RETURN = 30, /* the link register */
	R_SP,
	R_PC,
	R_COUNT,
	R_CFA = R_COUNT, /* the canonical frame address: the caller's stack pointer */
};

#define REGISTER_NAMES                                                                          \
	"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", \
		"x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24",    \
		"x25", "x26", "x27", "x28", "x29", "x30", "sp", "pc"
#define PERF_REGISTERS                                                                            \
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, \
		25, 26, 27, 28, 29, 30, 31, 32
#define CALLEE_SAVED (R_BIT(R_RETURN) - R_BIT(R_BX))

/* 32-bit code is not unwound. */
#define NARROW_ELF_MACHINE 0xffff
#define NARROW_REGISTERS FROM_NOWHERE
#define NARROW_STEPS(X)

/* In glibc's longjmp and setcontext, the CFA is x0: the buffer, and not the stack. */
#define FALSE_CFA_REGISTERS R_BIT(0)

/* A call leaves its return address in x30. */
#define HAS_LINK_REGISTER 1
#define CALL_PUSHES 0

/* Pointer authentication keeps a signature in the bits above those that addresses use. */
#ifdef __bpf__
INLINE __u64 without_signature(__u64 return_address); /* in arm64_kernel.h */
#elif defined(__aarch64__)
INLINE __u64 without_signature(__u64 return_address)
{
	register __u64 x30 __asm__("x30") = return_address;

	__asm__("hint #7" : "+r"(x30)); /* xpaclri; a nop on a CPU that cannot sign */
	return x30;
}
#else
INLINE __u64 without_signature(__u64 return_address)
{
	return return_address & ((1ULL << 48) - 1);
}
#endif

/* The ABI has none, but Go saves the frame pointer just below the stack pointer. */
#define RED_ZONE 16

/* Where a signal frame holds x0, after a siginfo_t and the start of a ucontext_t. */
#define UCONTEXT_REGISTERS (128 + 184)
#define UCONTEXT_SP (UCONTEXT_REGISTERS + 8 * R_SP)
/* clang-format off */
#define UCONTEXT_ORDER(X)                                                                   \
	X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) \
	X(16) X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29)   \
	X(30) X(R_SP) X(R_PC)
/* clang-format on */

/*
 * The few instructions that a frame-pointer step looks at. `code` is two of them as they lie in
 * memory, the first in its low bits.
 */

#define CODE_ALIGNMENT 4
#define PUSH_FP_LENGTH 4
#define JUMP_LENGTH 4

/* Without a leading hint: a landing pad, or the signing or checking of the return address. */
INLINE __u64 code_body(__u64 code)
{
	return (code & 0xfffff01f) == 0xd503201f ? code >> 32 : code;
}

/* ret, retaa or retab */
INLINE int code_is_return(__u64 code)
{
	return (__u32)code == 0xd65f03c0 || (code & 0xfffffbff) == 0xd65f0bff;
}

/* stp x29, x30, [sp, #-N]! */
INLINE int code_pushes_fp(__u64 code)
{
	return (code & 0xffc07fff) == 0xa9807bfd;
}

/* ldp x29, x30, [sp], #16 */
INLINE int code_pops_record(__u64 code)
{
	return (__u32)code == 0xa8c17bfd;
}

/* A jump, a call or a return, but no conditional branch. */
INLINE int code_ends_block(__u64 code)
{
	return (code & 0x7c000000) == 0x14000000 || (__u32)code >> 25 == 0x6b;
}

/* mov x29, sp */
INLINE int code_sets_fp(__u64 code)
{
	return (__u32)code == 0x910003fd;
}

/* Any way in which a prologue derives the frame pointer from the stack pointer: add x29, sp, #N */
INLINE int code_bases_fp(__u64 code)
{
	return (code & 0xffc003ff) == 0x910003fd;
}

/* Adds what it puts between the two pointers, and gives its length; 0 if no prologue has it. */
INLINE __u64 code_grows_frame(__u64 code, __u64 *size)
{
	if (code_bases_fp(code) || (code & 0xffc003ff) == 0xd10003ff) /* or sub sp, sp, #N */
		*size += code >> 10 & 0xfff;
	else if ((code & 0xffe003e0) == 0xa9a003e0) /* stp xA, xB, [sp, #-N]! */
		*size += 8 * (128 - (code >> 15 & 0x7f));
	else if ((code & 0xff800000) != 0xd2800000) /* mov xA, #N */
		return 0;
	return 4;
}

/* adrp x16, page: a PLT stub, or a linker's veneer. */
INLINE int code_is_stub(__u64 code)
{
	return (code & 0x9f00001f) == 0x90000010;
}

/* If the second instruction is bl, its target's distance from their end; otherwise 0. */
INLINE __s32 code_direct_call(__u64 code)
{
	return code >> 58 == 0x25 ? ((__s32)(code >> 32 << 6) >> 4) - 4 : 0;
}

/* Whether the second instruction is blr, with or without authentication. */
INLINE int code_indirect_call(__u64 code)
{
	return (code >> 32 & 0xfefff000) == 0xd63f0000;
}
