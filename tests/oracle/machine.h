/* What the oracles do differently on each machine. */
#pragma once

#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tracee.h"

enum transfer {
	NONE,
	CALL,
	RETURN,
	INDIRECT_JUMP,
	SIGRETURN,
};

#ifdef __aarch64__

/* glibc enters a saved context by a jump here, and on x86-64 by a return. */
#define CONTEXTS_ARE_JUMPED_TO true

static inline struct registers registers_of(const struct user_regs_struct *r)
{
	struct registers registers = { .value = { [R_SP] = r->sp, [R_PC] = r->pc },
				       .known = R_ALL };

	memcpy(registers.value, r->regs, sizeof(r->regs));
	return registers;
}

/* At a function's first instruction. */
static inline uint64_t return_address_of(const struct tracee *tracee)
{
	return tracee->registers.value[R_RETURN];
}

/* What the instruction at the start of `code` is about to do. */
static inline enum transfer transfer_of(uint64_t code, const struct registers *registers)
{
	uint32_t instruction = code;

	if (instruction == 0xd4000001)
		return registers->value[8] == SYS_rt_sigreturn ? SIGRETURN : NONE;
	if (instruction >> 26 == 0x25 || (instruction & 0xfefff000) == 0xd63f0000)
		return CALL;
	if ((instruction & 0xfefff000) == 0xd61f0000)
		return INDIRECT_JUMP;
	return (instruction & 0xfffff000) == 0xd65f0000 ? RETURN : NONE;
}

/* A store-exclusive fails if a trap came after its load, so a loop of them cannot be stepped. */
static inline bool machine_emulate(const struct tracee *tracee)
{
	struct user_regs_struct r;
	struct iovec place = { &r, sizeof(r) };
	uint64_t code = 0;

	tracee_load(tracee, tracee->registers.value[R_PC], &code);
	if ((code & 0x3fe00000) != 0x08000000 ||
	    ptrace(PTRACE_GETREGSET, tracee->pid, NT_PRSTATUS, &place) < 0)
		return false;

	uint64_t value = code % 32 == 31 ? 0 : r.regs[code % 32];
	off_t address = (off_t)tracee->registers.value[(code >> 5) % 32];

	r.regs[(code >> 16) % 32] = 0;
	r.pc += 4;
	return pwrite(tracee->memory, &value, 1 << (code >> 30) % 4, address) > 0 &&
	       ptrace(PTRACE_SETREGSET, tracee->pid, NT_PRSTATUS, &place) == 0;
}

#else

#define CONTEXTS_ARE_JUMPED_TO false

static inline bool machine_emulate(UNUSED const struct tracee *tracee)
{
	return false;
}

static inline struct registers registers_of(const struct user_regs_struct *r)
{
	return (struct registers){
		.value = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
			   r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip },
		.known = R_ALL,
	};
}

static inline uint64_t return_address_of(const struct tracee *tracee)
{
	uint64_t address = 0;

	tracee_load(tracee, tracee->registers.value[R_SP], &address);
	return address;
}

static inline enum transfer transfer_of(uint64_t code, const struct registers *registers)
{
	if ((code & 0xffff) == 0x050f)
		return registers->value[R_RESULT] == SYS_rt_sigreturn ? SIGRETURN : NONE;
	while ((code & 0xf0) == 0x40 ||
	       (code && strchr("\x3e\x66\x67\xf2\xf3", (int)(code & 0xff))))
		code >>= 8;
	if ((code & 0xff) == 0xe8 || (code & 0x38ff) == 0x10ff)
		return CALL;
	if ((code & 0x38ff) == 0x20ff)
		return INDIRECT_JUMP;
	return (code & 0xff) == 0xc3 ? RETURN : NONE;
}

#endif
