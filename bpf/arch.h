/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Chooses the machine. A build unwinds the code of the machine that it runs on, and no other. What
 * differs between machines is in four headers under arch/, and in a folder under
 * src/binary/unwind/:
 *
 *	MACHINE.h		registers, the signal frame, and a few instructions
 *	MACHINE_kernel.h	how the kernel keeps a task's registers
 *	MACHINE_record.h	the step through a frame record, for code that has no rule
 *	MACHINE_narrow.h	the steps of 32-bit processes
 *
 * R_FP is the frame pointer, and R_BX the one other register on which compilers base a frame.
 */
#pragma once

#include <linux/types.h>

#define INLINE static inline __attribute__((always_inline, unused))

/* BPF is told its target. So are the fuzzers that run arm64's part on another machine. */
#if defined(__TARGET_ARCH_x86_64) || (defined(__x86_64__) && !defined(__TARGET_ARCH_arm64))
#include "arch/x86_64.h"
#define ARCH_KERNEL_H "arch/x86_64_kernel.h"
#define ARCH_RECORD_H "arch/x86_64_record.h"
#define ARCH_NARROW_H "arch/x86_64_narrow.h"
#elif defined(__AARCH64EL__) || defined(__TARGET_ARCH_arm64)
#include "arch/arm64.h"
#define ARCH_KERNEL_H "arch/arm64_kernel.h"
#define ARCH_RECORD_H "arch/arm64_record.h"
#define ARCH_NARROW_H "arch/arm64_narrow.h"
#else
#error "pilotlight runs on x86-64 and on little-endian arm64"
#endif

#define R_BIT(reg) (1ULL << (reg))
#define R_ALL (R_BIT(R_COUNT) - 1)
#define R_ARE_NARROW R_BIT(63) /* among the known: they are those of a 32-bit process */

/* The registers of one frame. Only a leaf, or a frame that a signal interrupted, knows them all. */
struct registers {
	__u64 value[R_COUNT + 1];
	__u64 known; /* R_BIT of each */
};
