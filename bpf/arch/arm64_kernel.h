/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of kernel.h that is about arm64. */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#pragma clang attribute pop

#define THREAD_POINTER uw.tp_value
#define SAVED_REGISTERS_SIZE 336 /* the kernel's struct pt_regs, which starts as user_pt_regs */

INLINE __u64 without_signature(__u64 return_address)
{
	return return_address & config.address_mask;
}

INLINE bool in_user_mode(const struct bpf_perf_event_data *context)
{
	return (context->regs.pstate & PSR_MODE_MASK) == PSR_MODE_EL0t;
}

INLINE __u64 interrupted_sp(const struct bpf_perf_event_data *context)
{
	return context->regs.sp;
}

INLINE __u64 registers_pc(const struct user_pt_regs *raw)
{
	return raw->pc;
}

INLINE __u64 registers_sp(const struct user_pt_regs *raw)
{
	return raw->sp;
}

INLINE enum stop take_user_registers(const struct user_pt_regs *raw, struct registers *ret)
{
	/* The kernel's workers inside a process, such as io_uring's, never run in user mode. */
	if (!raw->pc && !raw->sp)
		return STOP_KERNEL_ONLY;
	if ((raw->pstate & PSR_MODE_MASK) != PSR_MODE_EL0t)
		return STOP_NO_REGISTERS;

	__builtin_memcpy(ret->value, raw->regs, sizeof(raw->regs));
	ret->value[R_SP] = raw->sp;
	ret->value[R_PC] = raw->pc;
	ret->known = R_ALL;
	return raw->pstate & PSR_MODE32_BIT ? STOP_32_BIT : WALK_ON;
}
