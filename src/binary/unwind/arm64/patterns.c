/* The assembly in the vDSO and in C libraries whose CFI is missing or wrong. */
#include <string.h>

#include "binary/unwind/arm64/a64.h"
#include "binary/unwind/derive/state.h"
#include "binary/unwind/machine.h"

#define SVC "\x01\0\0\xd4"
#define NOP "\x1f\x20\x03\xd5"
#define BTI_C "\x5f\x24\x03\xd5"

static bool is_at(const struct match *match, int place, const char instruction[static A64_LENGTH])
{
	return memcmp(match->code + place, instruction, A64_LENGTH) == 0;
}

static bool is_hint_at(const struct match *match, int place)
{
	return is_at(match, place, NOP) || is_at(match, place, BTI_C);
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
	bool has_landing_pad = is_hint_at(match, -A64_LENGTH);
	/* Its branch leads a short way back, to setcontext. */
	bool branches_back = match->code[6] == 0xff;

	if (branches_back && (match->code[4] & 0x1f) == 0 && match->code[11] >> 2 == 0x05)
		match_paint(match, has_landing_pad ? -A64_LENGTH - 1 : -1, match->size,
			    RULE_OUTERMOST);
}

/*
 * The loader's trampoline for lazy binding. The PLT has pushed two words, of which its CFI takes no
 * account. It is one straight run, so the true rules follow from its instructions.
 */
static void paint_lazy_binding(const struct match *match)
{
	int start = is_hint_at(match, -A64_LENGTH) ? -A64_LENGTH : 0;
	struct reader code = reader_of(match->code + start, MARGIN);
	struct frame_state state = { .rule = rule_at_depth(16) };

	state.rule.ra_from = FROM_MEMORY | R_CFA;
	state.rule.ra_offset = -8;
	for (; reader_left(&code); reader_u32(&code)) {
		uint64_t address = match->address + start + code.position;
		struct instruction instruction = instruction_decode(code, address);

		rows_paint(match->rows, address, address + A64_LENGTH, &state.rule);
		if ((instruction.flow != FLOW_ON && instruction.flow != FLOW_CALL) ||
		    !state_after(&state, &instruction))
			return;
	}
}

/*
 * swapcontext() puts the address of its own last three instructions in the link register, and its
 * CFI does not say so. Until they restore it, only the saved context knows the caller.
 */
static void paint_swapcontext(const struct match *match)
{
	struct reader code = reader_of(match->code + A64_LENGTH, A64_LENGTH);
	uint32_t adr = reader_u32(&code);
	uint64_t ending = match->address + A64_LENGTH + A64_LENGTH * a64_field(adr, 5, 19);
	struct rule lost = rule_without_caller();

	if ((adr & 0xffffe01f) == 0x1000001e)
		rows_paint(match->rows, match->address + match->size,
			   ending + A64_LENGTH + A64_LENGTH, &lost);
}

/* In a static program, the FDE of _start also covers a jump to main(), after its abort(). */
static void paint_start(const struct match *match)
{
	struct reader code = reader_of(match->code, MARGIN / 2);
	int wrapper = (int)machine_entry_stub_size(code) + A64_LENGTH;

	if (is_hint_at(match, wrapper) && match->code[wrapper + 7] >> 2 == 0x05)
		match_paint(match, wrapper, wrapper + 2 * A64_LENGTH, RULE_STEP);
}

const struct pattern machine_patterns[MAX_PATTERNS] = {
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	PATTERN("\x68\x11\x80\xd2" SVC, paint_sigreturn),
	/* mov x8, #SYS_clone or #SYS_clone3; svc #0; cmp x0, #0; b.eq thread_start */
	PATTERN("\x88\x1b\x80\xd2" SVC "\x1f\0\0\xf1?\0\0\x54", paint_glibc_clone),
	PATTERN("\x68\x36\x80\xd2" SVC "\x1f\0\0\xf1?\0\0\x54", paint_glibc_clone),
	/* mov x0, x19; cbnz x0, setcontext; b exit */
	PATTERN("\xe0\x03\x13\xaa???\xb5????", paint_start_context),
	/* stp x8, x9, [sp, #-208]!; stp x6, x7, [sp, #16] */
	PATTERN("\xe8\x27\xb3\xa9\xe6\x1f\x01\xa9", paint_lazy_binding),
	/* stp xzr, x30, [x0, #184]; adr x30, ending */
	PATTERN("\x1f\xf8\x0b\xa9???\x10", paint_swapcontext),
	/* mov x29, #0; mov x30, #0; mov x5, x0 */
	PATTERN("\x1d\0\x80\xd2\x1e\0\x80\xd2\xe5\x03\0\xaa", paint_start),
};
