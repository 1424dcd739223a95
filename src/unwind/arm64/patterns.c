/* The assembly in the vDSO and in C libraries whose CFI is missing or wrong. */
#include <string.h>

#include "unwind/arm64/a64.h"
#include "unwind/machine.h"

#define SVC "\x01\0\0\xd4"
#define NOP "\x1f\x20\x03\xd5"
#define BTI_C "\x5f\x24\x03\xd5"

static bool is_at(const struct match *match, int place, const char instruction[static A64_LENGTH])
{
	return memcmp(match->code + place, instruction, A64_LENGTH) == 0;
}

/*
 * The stub is "returned" to at its first byte, so the walker looks up the byte before, where no
 * instruction starts. While the kernel restores the registers, pc is just past the stub.
 */
static void paint_sigreturn(const struct match *match)
{
	bool is_padded =
		is_at(match, (int)match->size, NOP) || is_at(match, (int)match->size, "\0\0\0\0");

	match_paint(match, -1, match->size + is_padded, RULE_SIGNAL);
}

/* After the system call, the CFI is true only of the parent. */
static void paint_glibc_clone(const struct match *match)
{
	match_paint(match, A64_LENGTH, match->size, RULE_CLONE);
}

/* The root of a makecontext() stack, which is "returned" to as well. */
static void paint_start_context(const struct match *match)
{
	bool has_landing_pad = is_at(match, -A64_LENGTH, NOP) || is_at(match, -A64_LENGTH, BTI_C);
	/* Its branch leads a short way back, to setcontext. */
	bool branches_back = match->code[6] == 0xff;

	if (branches_back && (match->code[4] & 0x1f) == 0 && match->code[11] >> 2 == 0x05)
		match_paint(match, has_landing_pad ? -A64_LENGTH - 1 : -1, match->size,
			    RULE_OUTERMOST);
}

const struct pattern machine_patterns[MAX_PATTERNS] = {
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	PATTERN("\x68\x11\x80\xd2" SVC, paint_sigreturn),
	/* mov x8, #SYS_clone or #SYS_clone3; svc #0; cmp x0, #0; b.eq thread_start */
	PATTERN("\x88\x1b\x80\xd2" SVC "\x1f\0\0\xf1?\0\0\x54", paint_glibc_clone),
	PATTERN("\x68\x36\x80\xd2" SVC "\x1f\0\0\xf1?\0\0\x54", paint_glibc_clone),
	/* mov x0, x19; cbnz x0, setcontext; b exit */
	PATTERN("\xe0\x03\x13\xaa???\xb5????", paint_start_context),
};
