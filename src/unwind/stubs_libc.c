/*
 * A C library has a few pieces of assembly whose CFI is missing or wrong, and which have not
 * changed in many years. They have no symbols in a stripped file, so we know them by their bytes.
 */
#include <string.h>

#include "elf/dynamic.h"
#include "unwind/stubs.h"

#define CHUNK (256 * KIB)
#define MARGIN 64 /* more than any pattern, with what is read around it */
#define ANY '?'	  /* in a pattern */

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define RET 0xc3

struct match {
	struct rows *rows;
	uint64_t address;
	const uint8_t *code; /* MARGIN bytes can be read on either side */
	size_t size;
};

static void paint(const struct match *match, int start, size_t end, enum rule_kind kind)
{
	struct rule rule = { 0 };

	if (kind == RULE_STEP || kind == RULE_CLONE)
		rule = rule_at_depth(0);
	rule.kind = kind;
	rows_paint(match->rows, match->address + start, match->address + end, &rule);
}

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

	paint(match, with_byte_before(match, 0), match->size + is_padded, RULE_SIGNAL);
}

/* glibc ends the FDE before the system call, since no CFI could be true of both threads. */
static void paint_glibc_clone(const struct match *match)
{
	paint(match, 0, match->size - 2, RULE_CLONE);
}

static void paint_musl_clone(const struct match *match)
{
	paint(match, 0, 6, RULE_CLONE);
	paint(match, 6, match->size - 1, RULE_OUTERMOST);
	paint(match, match->size - 1, match->size, RULE_STEP);
}

/* The root of a makecontext() stack. Its FDE says that it is an ordinary function. */
static void paint_start_context(const struct match *match)
{
	int start = memcmp(match->code - 4, ENDBR64, 4) == 0 ? -4 : 0;

	paint(match, with_byte_before(match, start), match->size, RULE_OUTERMOST);
}

/*
 * At the end of setcontext() and swapcontext(), the CFI goes on describing the stack that they have
 * left. Nor can the new stack be walked yet: if its context has never run, its pc follows no call.
 */
static void paint_between_stacks(const struct match *match, size_t start, size_t end)
{
	struct rule rule = rule_at_depth(0);

	rule.ra_from = FROM_NOWHERE;
	rule.ra_offset = 0;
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

static const struct pattern {
	const char *bytes;
	size_t size;
	void (*paint)(const struct match *match);
} patterns[] = {
#define PATTERN(bytes, paint)                   \
	{                                       \
		bytes, sizeof(bytes) - 1, paint \
	}
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	PATTERN("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", paint_sigreturn),
	/* syscall; test %rax, %rax; jl; jz 1f; ret; 1: xor %ebp, %ebp */
	PATTERN("\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3\x31\xed", paint_glibc_clone),
	/* syscall; test %eax, %eax; jnz 1f; xor %ebp, %ebp; pop %rdi; call *%r9; exit; hlt; 1: ret
	 */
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
#undef PATTERN
};

static bool matches(const struct pattern *pattern, const uint8_t *code)
{
	for (size_t i = 0; i < pattern->size; i++)
		if (pattern->bytes[i] != ANY && (uint8_t)pattern->bytes[i] != code[i])
			return false;
	return true;
}

/* No pattern has a wildcard in its first four bytes. */
static void scan_chunk(struct rows *rows, uint64_t address, const uint8_t *code, size_t size)
{
	uint32_t starts[ARRAY_SIZE(patterns)];

	for (size_t p = 0; p < ARRAY_SIZE(patterns); p++)
		memcpy(&starts[p], patterns[p].bytes, sizeof(*starts));

	for (size_t i = 0; i < size; i++) {
		uint32_t start;

		memcpy(&start, code + i, sizeof(start));
#pragma GCC unroll 8
		for (size_t p = 0; p < ARRAY_SIZE(patterns); p++)
			if (start == starts[p] && matches(&patterns[p], code + i))
				patterns[p].paint(&(struct match){ rows, address + i, code + i,
								   patterns[p].size });
	}
}

static bool may_hold_libc(const struct binary *binary)
{
	return dynamic_value(binary, DT_NEEDED) == 0 ||
	       dynamic_name_starts_with(binary, "libc.so") ||
	       dynamic_name_starts_with(binary, "libpthread.so");
}

int stubs_lay_libc(const struct binary *binary, struct rows *rows)
{
	if (!may_hold_libc(binary))
		return 0;

	CLEANUP(freep) uint8_t *chunk = malloc(MARGIN + CHUNK + MARGIN);
	if (!chunk)
		return -ENOMEM;

	for (uint32_t i = 0; i < binary->layout.segment_count; i++) {
		const struct code_segment *code = &binary->layout.segments[i];

		for (uint64_t at = 0; at < code->size; at += CHUNK) {
			size_t before = MIN(at, MARGIN);
			size_t size = MIN(code->size - at, CHUNK + MARGIN);

			memset(chunk, 0, MARGIN);
			memset(chunk + MARGIN + size, 0, MIN(MARGIN, CHUNK + MARGIN - size));
			if (binary_copy(binary, code->offset + at - before, before + size,
					chunk + MARGIN - before) < 0)
				break;
			scan_chunk(rows, code->address + at, chunk + MARGIN, MIN(size, CHUNK));
		}
	}
	rows_lay(rows, ROWS_OVER);
	return 0;
}
