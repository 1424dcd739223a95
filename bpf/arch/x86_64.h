/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The registers and instructions of x86-64. Include "arch.h" instead. */
#pragma once

#define ARCH_NAME "x86-64"
#define ARCH_UNAME "x86_64"
#define ARCH_ELF_MACHINE EM_X86_64

/* DWARF's numbers, and one of ours. */
enum reg {
	R_AX,
	R_DX,
	R_CX,
	R_BX,
	R_SI,
	R_DI,
	R_FP,
	R_SP,
	R_8,
	R_9,
	R_10,
	R_11,
	R_12,
	R_13,
	R_14,
	R_15,
	R_PC,
	R_COUNT,
	R_CFA = R_COUNT, /* the canonical frame address: the caller's stack pointer */
	R_RESULT = R_AX, /* of a system call */
	R_RETURN = R_PC, /* the column of the return address, in CFI */
};

#define REGISTER_NAMES                                                                           \
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", \
		"r13", "r14", "r15", "rip"
/* What perf calls each: enum perf_event_x86_regs. */
#define PERF_REGISTERS 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8
#define CALLEE_SAVED \
	(R_BIT(R_BX) | R_BIT(R_FP) | R_BIT(R_12) | R_BIT(R_13) | R_BIT(R_14) | R_BIT(R_15))

/* 32-bit code: its ELF machine, our number for each of DWARF's, and its steps that are rare. */
#define NARROW_ELF_MACHINE EM_386
#define NARROW_REGISTERS R_AX, R_CX, R_DX, R_BX, R_SP, R_FP, R_SI, R_DI, R_PC
#define NARROW_STEPS(X) X(narrow_by_guess) X(narrow_by_epilogue) X(narrow_check_slot)

/* Registers that CFI may call the CFA, though they do not lead to the caller's stack pointer. */
#define FALSE_CFA_REGISTERS 0

/* A call leaves its return address on the stack. */
#define HAS_LINK_REGISTER 0
#define CALL_PUSHES 8

INLINE __u64 without_signature(__u64 return_address)
{
	return return_address;
}

/* Bytes below the stack pointer that stay intact. An epilogue's rules may still point there. */
#define RED_ZONE 128

/* Where a ucontext_t holds its first register, and the order in which the others follow. */
#define UCONTEXT_REGISTERS 40
#define UCONTEXT_SP 160
/* clang-format off */
#define UCONTEXT_ORDER(X)                                             \
	X(R_8) X(R_9) X(R_10) X(R_11) X(R_12) X(R_13) X(R_14) X(R_15) \
	X(R_DI) X(R_SI) X(R_FP) X(R_BX) X(R_DX) X(R_AX) X(R_CX) X(R_SP) X(R_PC)
/* clang-format on */

/*
 * The few instructions that a frame-pointer step looks at. `code` is eight bytes as they lie in
 * memory, the first in its low bits.
 */

#define CODE_ALIGNMENT 1
#define PUSH_FP_LENGTH 1
#define JUMP_LENGTH 5

/* Without a leading endbr64. */
INLINE __u64 code_body(__u64 code)
{
	return (__u32)code == 0xfa1e0ff3 ? code >> 32 : code;
}

INLINE int code_is_return(__u64 code)
{
	return (__u8)code == 0xc3 || (__u8)code == 0xc2;
}

INLINE int code_pushes_fp(__u64 code)
{
	return (__u8)code == 0x55;
}

/* mov %rsp,%rbp, in either encoding. */
INLINE int code_sets_fp(__u64 code)
{
	return (code & 0xffffff) == 0xe58948 || (code & 0xffffff) == 0xec8b48;
}

/* mov %rbp,%rsp, in either encoding; pop %rbp */
INLINE int code_drops_frame(__u64 code)
{
	return (__u32)code == 0x5dec8948 || (__u32)code == 0x5de58b48;
}

/* Any way in which a prologue derives the frame pointer from the stack pointer. */
INLINE int code_bases_fp(__u64 code)
{
	return code_sets_fp(code);
}

/* Adds what it puts between the two pointers, and gives its length; 0 if no prologue has it. */
INLINE __u64 code_grows_frame(__u64 code, __u64 *size)
{
	__u64 rex = (code & 0xf0) == 0x40;
	__u8 opcode = code >> 8 * rex, modrm = code >> (8 * rex + 8);

	if ((opcode & 0xf8) == 0x50 || opcode == 0x6a || opcode == 0x68) { /* push */
		*size += 8;
		return rex + (opcode == 0x68 ? 5 : opcode == 0x6a ? 2 : 1);
	}
	if (((opcode & 0xfd) == 0x89 || (opcode & 0xfd) == 0x31) && modrm >= 0xc0) /* mov, xor */
		return rex + 2;
	if ((__u8)code != 0x48 || (opcode & 0xfd) != 0x81 || (modrm != 0xec && modrm != 0xc5))
		return 0;
	/* sub $N,%rsp or add $N,%rbp */
	*size += opcode == 0x83 ? (__s8)(code >> 24) : (__s32)(code >> 24);
	return opcode == 0x83 ? 4 : 7;
}

/* add $N,%rsp */
INLINE int code_adds_to_sp(__u64 code)
{
	return (code & 0xfffdff) == 0xc48148;
}

/* Adds what it frees of the stack, and gives its length; 0 unless it is a pop or add $N,%rsp. */
INLINE __u64 code_shrinks_frame(__u64 code, __u64 *size)
{
	__u64 rex = (__u8)code == 0x41;

	if ((code >> 8 * rex & 0xf8) == 0x58 && (__u8)code != 0x5c) {
		*size += 8;
		return rex + 1;
	}
	if (!code_adds_to_sp(code))
		return 0;
	*size += code & 0x200 ? (__s8)(code >> 24) : (__s32)(code >> 24);
	return code & 0x200 ? 4 : 7;
}

INLINE int code_pops_fp(__u64 code)
{
	return (__u8)code == 0x5d;
}

/* [bnd] jmp *slot(%rip): a PLT stub. */
INLINE int code_is_stub(__u64 code)
{
	return (__u16)code == 0x25ff || (code & 0xffffff) == 0x25fff2;
}

/* If the bytes end with a direct call, its distance from their end; otherwise 0. */
INLINE __s32 code_direct_call(__u64 code)
{
	return (__u8)(code >> 24) == 0xe8 ? (__s32)(code >> 32) : 0;
}

/* Whether the bytes end with an indirect call: opcode ff /2, in each of its lengths. */
INLINE int code_indirect_call(__u64 code)
{
#define CALL(length, mask, modrm) \
	(((code >> (64 - 8 * (length))) & ((mask) << 8 | 0xff)) == ((modrm) << 8 | 0xff))
	return CALL(2, 0xf8, 0xd0) || CALL(2, 0xf8, 0x10) || CALL(3, 0xff, 0x14) ||
	       CALL(3, 0xf8, 0x50) || CALL(4, 0xff, 0x54) || CALL(6, 0xff, 0x15) ||
	       CALL(6, 0xf8, 0x90) || CALL(7, 0xff, 0x94) || CALL(7, 0xff, 0x14);
#undef CALL
}
