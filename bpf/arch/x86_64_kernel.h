/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of kernel.h that is about x86-64. */
#pragma once

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

#define THREAD_POINTER fsbase
#define SAVED_REGISTERS_SIZE sizeof(struct pt_regs)
#define USER_CS_32 0x23

INLINE bool in_user_mode(const struct bpf_perf_event_data *context)
{
	return (context->regs.cs & 3) == 3;
}

INLINE __u64 interrupted_sp(const struct bpf_perf_event_data *context)
{
	return context->regs.rsp;
}

INLINE __u64 registers_pc(const struct pt_regs *raw)
{
	return raw->rip;
}

INLINE __u64 registers_sp(const struct pt_regs *raw)
{
	return raw->rsp;
}

INLINE enum stop take_user_registers(const struct pt_regs *raw, struct registers *ret)
{
	/* The kernel's workers inside a process, such as io_uring's, never run in user mode. */
	if (!raw->rip && !raw->rsp)
		return STOP_KERNEL_ONLY;
	if ((raw->cs & 3) != 3)
		return STOP_NO_REGISTERS;

	ret->value[R_AX] = raw->rax;
	ret->value[R_DX] = raw->rdx;
	ret->value[R_CX] = raw->rcx;
	ret->value[R_BX] = raw->rbx;
	ret->value[R_SI] = raw->rsi;
	ret->value[R_DI] = raw->rdi;
	ret->value[R_FP] = raw->rbp;
	ret->value[R_SP] = raw->rsp;
	ret->value[R_8] = raw->r8;
	ret->value[R_9] = raw->r9;
	ret->value[R_10] = raw->r10;
	ret->value[R_11] = raw->r11;
	ret->value[R_12] = raw->r12;
	ret->value[R_13] = raw->r13;
	ret->value[R_14] = raw->r14;
	ret->value[R_15] = raw->r15;
	ret->value[R_PC] = raw->rip;
	ret->known = R_ALL | ((__u16)raw->cs == USER_CS_32 ? R_ARE_NARROW : 0);
	return WALK_ON;
}
