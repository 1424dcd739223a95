/* The assembly in glibc, musl and libgcc whose CFI is missing or wrong. */
#include <string.h>

#include "binary/unwind/machine.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define RET 0xc3
#define NEARBY 65536

/*
 * These stubs are "returned" to at their first byte, so the walker looks up the byte before. That
 * is padding, or the end of an instruction, unless it is a `ret` and has a rule of its own.
 */
static int with_byte_before(const struct match *match, int start)
{
	return match->code[start - 1] == RET ? start : start - 1;
}

static void paint_sigreturn(const struct match *match)
{
	/* While the kernel restores the registers, pc is past the stub. Claim that if it is
	 * padding. */
	bool is_padded = memcmp(match->code + match->size, "\x0f\x1f", 2) == 0;

	match_paint(match, with_byte_before(match, 0), match->size + is_padded, RULE_SIGNAL);
}

/* glibc ends the FDE before the system call, since no CFI could be true of both threads. */
static void paint_glibc_clone(const struct match *match)
{
	match_paint(match, 0, match->size - 2, RULE_CLONE);
}

static void paint_musl_clone(const struct match *match)
{
	match_paint(match, 0, 6, RULE_CLONE);
	match_paint(match, 6, match->size - 1, RULE_OUTERMOST);
	match_paint(match, match->size - 1, match->size, RULE_STEP);
}

/* The root of a makecontext() stack. Its FDE says that it is an ordinary function. */
static void paint_start_context(const struct match *match)
{
	int start = memcmp(match->code - 4, ENDBR64, 4) == 0 ? -4 : 0;

	match_paint(match, with_byte_before(match, start), match->size, RULE_OUTERMOST);
}

/*
 * At the end of setcontext() and swapcontext(), the CFI goes on describing the stack that they have
 * left. Nor can the new stack be walked yet: if its context has never run, its pc follows no call.
 */
static void paint_between_stacks(const struct match *match, int start, size_t end)
{
	struct rule rule = rule_without_caller();

	rows_paint(match->rows, match->address + start, match->address + end, &rule);
}

static void paint_context_load(const struct match *match)
{
	/* A build for shadow stacks goes on with testl $2, %fs:0x48; jz */
	bool tests_feature = memcmp(match->code + match->size, "\x64\xf7\x04\x25", 4) == 0;

	paint_between_stacks(match, 7, match->size + (tests_feature ? 14 : 0));
}

static void paint_context_jump(const struct match *match)
{
	paint_between_stacks(match, 0, match->size);
}

/* Whether a direct call, to a function nearby, starts so far from a match. */
static bool is_near_call(const struct match *match, int at)
{
	int32_t distance;

	memcpy(&distance, match->code + at + 1, sizeof(distance));
	return match->code[at] == 0xe8 && distance > -NEARBY && distance < NEARBY;
}

/*
 * libgcc enters an exception's handler by overwriting what its own frame saved, the return address
 * included, and the CFI takes no notice. The last call but one does that; the last is a debugger's
 * hook. From then on, the frame leads to the handler's function but not to its stack pointer.
 */
static void paint_handler_entry(const struct match *match)
{
	bool returns = match->code[match->size] == RET; /* or else pop %rcx; jmp *%rcx */
	int calls = 0;

	for (int at = -5; at >= -MARGIN; at--)
		if (is_near_call(match, at) && ++calls == 2)
			return paint_between_stacks(match, at, match->size + (returns ? 1 : 3));
}

const struct pattern machine_patterns[MAX_PATTERNS] = {
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	PATTERN("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", paint_sigreturn),
	/* syscall; test %rax, %rax; jl; jz 1f; ret; 1: xor %ebp, %ebp */
	PATTERN("\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3\x31\xed", paint_glibc_clone),
	/* syscall; test %eax,%eax; jnz 1f; xor %ebp,%ebp; pop %rdi; call *%r9; exit; hlt; 1: ret */
	PATTERN("\x0f\x05\x85\xc0\x75\x0f\x31\xed\x5f\x41\xff\xd1\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"
		"\xf4\xc3",
		paint_musl_clone),
	/* mov %rbx, %rsp; mov (%rsp), %rdi; test; je; call setcontext; mov; call exit; hlt */
	PATTERN("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff\x74\x08\xe8????\x48\x89\xc7\xe8????\xf4",
		paint_start_context),
	/* From the ucontext_t at rdx: rsp, rbx, rbp and r12 to r15. */
	PATTERN("\x48\x8b\xa2\xa0\0\0\0\x48\x8b\x9a\x80\0\0\0\x48\x8b\x6a\x78\x4c\x8b\x62\x48"
		"\x4c\x8b\x6a\x50\x4c\x8b\x72\x58\x4c\x8b\x7a\x60",
		paint_context_load),
	/* Likewise: the pc, which is pushed, and the six arguments; xor %eax, %eax; ret */
	PATTERN("\x48\x8b\x8a\xa8\0\0\0\x51\x48\x8b??\x48\x8b??\x48\x8b\x8a\x98\0\0\0"
		"\x4c\x8b\x42\x28\x4c\x8b\x4a\x30\x48\x8b\x92\x88\0\0\0\x31\xc0\xc3",
		paint_context_jump),
	/* mov (%rbp), %rbp; mov %rcx, %rsp */
	PATTERN("\x48\x8b\x6d\0\x48\x89\xcc", paint_handler_entry),
};
