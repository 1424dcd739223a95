/*
 * Our rules against libdw's reading of the same CFI, at every byte of code. Both are evaluated on
 * one imaginary machine, whose registers are arbitrary and whose memory is a hash of the address.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>

#include "subject.h"

#define LOST UINT64_C(0xdead)

static uint64_t memory(uint64_t address)
{
	address *= UINT64_C(0x9e3779b97f4a7c15);
	return address ^ address >> 29;
}

static uint64_t reg(uint64_t number, uint64_t pc)
{
	return number == R_PC ? pc : memory(~number);
}

static uint64_t operate(uint8_t atom, uint64_t a, uint64_t b)
{
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_shl:
		return a << b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		fail_msg("the test does not know DWARF operation %#x", atom);
		return 0;
	}
}

/* With `is_place`, the result is what the expression points at, unless it says otherwise. */
static uint64_t evaluate(const Dwarf_Op *ops, size_t count, uint64_t pc, uint64_t cfa,
			 bool is_place)
{
	uint64_t stack[16] = { 0 };
	uint64_t *top = stack + 1;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom == DW_OP_regx)
			return reg(op->number, pc);
		if (op->atom == DW_OP_stack_value)
			return *top;

		if (op->atom == DW_OP_call_frame_cfa)
			*++top = cfa;
		else if (op->atom == DW_OP_bregx)
			*++top = reg(op->number, pc) + op->number2;
		else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
			*++top = reg(op->atom - DW_OP_breg0, pc) + op->number;
		else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
			*++top = op->atom - DW_OP_lit0;
		else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
			*++top = op->number;
		else if (op->atom == DW_OP_plus_uconst)
			*top += op->number;
		else if (op->atom == DW_OP_deref)
			*top = memory(*top);
		else
			top--, *top = operate(op->atom, top[0], top[1]);
	}
	return is_place ? memory(*top) : *top;
}

struct caller {
	uint64_t sp, pc, fp, bx;
};

static uint64_t their_register(Dwarf_Frame *frame, int number, uint64_t pc, uint64_t cfa)
{
	Dwarf_Op room[3];
	Dwarf_Op *ops = NULL;
	size_t count = 0;

	assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
	if (count > 0)
		return evaluate(ops, count, pc, cfa, true);
	/* libdw's defaults for x86-64 mistake rax for rbx, so an untouched rbx is "undefined". */
	return !ops || number == R_BX ? reg(number, pc) : LOST;
}

static struct caller their_caller(Dwarf_Frame *frame, uint64_t pc)
{
	Dwarf_Op *ops = NULL;
	size_t count = 0;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	uint64_t cfa = evaluate(ops, count, pc, 0, false);
	return (struct caller){ their_register(frame, R_SP, pc, cfa),
				their_register(frame, R_PC, pc, cfa),
				their_register(frame, R_FP, pc, cfa),
				their_register(frame, R_BX, pc, cfa) };
}

static uint64_t our_register(uint8_t from, int32_t offset, uint64_t cfa)
{
	uint8_t base = from & FROM_REG_MASK;
	uint64_t value = (base == R_CFA ? cfa : reg(base, 0)) + offset;

	return from == FROM_NOWHERE ? LOST : from & FROM_MEMORY ? memory(value) : value;
}

static struct caller our_caller(const struct rule *rule)
{
	uint64_t cfa = reg(rule->cfa_reg, 0) + rule->cfa_offset;
	uint64_t sp = reg(R_SP, 0);

	if (rule->kind == RULE_SIGNAL) /* the offsets in a ucontext_t */
		return (struct caller){ memory(sp + 160), memory(sp + 168), memory(sp + 120),
					memory(sp + 128) };
	if (rule->kind == RULE_DEREF && rule->cfa_index != FROM_NOWHERE)
		cfa += 8 * reg(rule->cfa_index, 0);
	if (rule->kind == RULE_DEREF)
		cfa = memory(cfa) + rule->cfa_addend;
	return (struct caller){ cfa, our_register(rule->ra_from, rule->ra_offset, cfa),
				our_register(rule->fp_from, rule->fp_offset, cfa),
				our_register(rule->bx_from, rule->bx_offset, cfa) };
}

static bool agrees(const struct rule *rule, struct caller theirs)
{
	struct caller ours = our_caller(rule);

	if (rule->kind == RULE_UNREAD || rule->kind == RULE_OUTERMOST)
		return rule->kind == RULE_OUTERMOST && theirs.pc == LOST;
	return memcmp(&ours, &theirs, sizeof(ours)) == 0;
}

/* Whether an address is among `size` bytes that start `skip` after some instance of `bytes`. */
static bool is_near(const struct subject *subject, uint64_t address, const char *bytes, int skip,
		    int size)
{
	char code[16];

	for (uint64_t at = address - skip - size + 1; at <= address - skip; at++)
		if (binary_copy_at(subject->binary, at, strlen(bytes), code) == 0 &&
		    memcmp(code, bytes, strlen(bytes)) == 0)
			return true;
	return false;
}

/* The only places where we overrule CFI. tests/oracle/step.c judges them. */
static bool is_overruled(const struct subject *subject, uint64_t address, const struct rule *rule)
{
	/* __start_context, with any endbr64 and the byte before: mov %rbx,%rsp; mov (%rsp),%rdi */
	if (rule->kind == RULE_OUTERMOST)
		return is_near(subject, address, "\x48\x89\xdc\x48\x8b\x3c\x24", -5, 31);
	/* setcontext and swapcontext, from after `mov 0xa0(%rdx), %rsp` to the `ret` */
	return rule->ra_from == FROM_NOWHERE &&
	       is_near(subject, address, "\x48\x8b\xa2\xa0", 7, 68);
}

/* Keeps `frame` until its row ends. */
static bool find_frame(Dwarf_CFI *cfi, uint64_t address, Dwarf_Frame **frame)
{
	Dwarf_Addr end = 0;

	if (*frame && dwarf_frame_info(*frame, NULL, &end, NULL) >= 0 && address < end)
		return true;
	free(TAKE(*frame));
	return dwarf_cfi_addrframe(cfi, address, frame) == 0;
}

static void compare_library(const char *path)
{
	SUBJECT subject = subject_open(path);
	const struct code_segment *code = &subject.binary->layout.segments[0];
	Dwarf_CFI *cfi = dwarf_getcfi_elf(subject.binary->elf);
	Dwarf_Frame *frame = NULL;
	uint64_t compared = 0;
	uint64_t unsupported = 0;

	assert_int_equal(subject.binary->layout.segment_count, 1);
	for (uint64_t at = code->address; at < code->address + code->size; at++) {
		if (!find_frame(cfi, at, &frame))
			continue;

		struct rule rule = subject_rule_at(&subject, at);
		compared++;
		if (rule.kind == RULE_UNSUPPORTED)
			unsupported++;
		else if (!agrees(&rule, their_caller(frame, at)) &&
			 !is_overruled(&subject, at, &rule))
			fail_msg("%s: libdw differs at %#" PRIx64, path, at);
	}
	assert_true(compared > code->size * 3 / 4);
	assert_true(unsupported * 1000 < compared);
	free(frame);
	dwarf_cfi_end(cfi);
}

static void libc_agrees_with_libdw(UNUSED void **state)
{
	compare_library(LIBRARY("libc.so.6"));
}

static void the_loader_agrees_with_libdw(UNUSED void **state)
{
	compare_library(LIBRARY("ld-linux-x86-64.so.2"));
}

static void libstdcxx_agrees_with_libdw(UNUSED void **state)
{
	compare_library(LIBRARY("libstdc++.so.6"));
}

static void libcrypto_agrees_with_libdw(UNUSED void **state)
{
	compare_library(LIBRARY("libcrypto.so.3"));
}

/* Go's .debug_frame has sp and pc alone. Our copy has lost it, with all its sections. */
static void go_frames_agree_with_go_debug_frame(UNUSED void **state)
{
	SUBJECT whole = subject_open(FIXTURE("gopher.plain"));
	SUBJECT bare = subject_of(subject_copy_without_sections(&whole));
	const struct code_segment *code = &bare.binary->layout.segments[0];
	Dwarf *dwarf = dwarf_begin_elf(whole.binary->elf, DWARF_C_READ, NULL);
	Dwarf_Frame *frame = NULL;
	uint64_t described = 0;
	uint64_t compared = 0;

	for (uint64_t at = code->address; at < code->address + code->size; at++) {
		if (!find_frame(dwarf_getcfi(dwarf), at, &frame))
			continue;

		struct rule rule = subject_rule_at(&bare, at);
		if (rule.kind == RULE_UNREAD) {
			assert_true(is_near(&bare, at, "\xcc", 0, 1)); /* padding */
			continue;
		}
		described++;
		/* Around vfork, it points at the slot from which the return address was popped. */
		if (rule.kind != RULE_STEP || rule.ra_from == R_12)
			continue;
		compared++;
		assert_int_equal(our_caller(&rule).sp, their_caller(frame, at).sp);
		assert_int_equal(our_caller(&rule).pc, their_caller(frame, at).pc);
	}
	assert_true(compared > 100 * KIB && compared > described * 97 / 100);
	free(frame);
	dwarf_end(dwarf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libc_agrees_with_libdw),
		cmocka_unit_test(the_loader_agrees_with_libdw),
		cmocka_unit_test(libstdcxx_agrees_with_libdw),
		cmocka_unit_test(libcrypto_agrees_with_libdw),
		cmocka_unit_test(go_frames_agree_with_go_debug_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
