/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the walker and the table compiler know about x86-64. */
#pragma once

#include <linux/types.h>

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
};

#define R_BIT(reg) (1U << (reg))
#define R_ALL (R_BIT(R_COUNT) - 1)

/* The registers of one frame. Only a leaf, or a frame that a signal interrupted, knows them all. */
struct registers {
	__u64 value[R_COUNT + 1];
	__u32 known; /* R_BIT of each */
	__u32 reserved;
};

/* Bytes below the stack pointer that stay intact. An epilogue's rules may still point there. */
#define RED_ZONE 128
