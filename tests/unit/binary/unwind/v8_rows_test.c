#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/unwind/table.h"
#include "binary/unwind/v8_rows.h"

/* Where the return address is before an instruction: so many bytes above sp, or one of these. */
#define IN_FRAME (-1)
#define LOST (-2)
#define IN(reg) (-10 - (reg))
#define AT(place, bytes)                        \
	{                                       \
		place, bytes, sizeof(bytes) - 1 \
	}

static const struct {
	int place;
	const char *bytes;
	size_t size;
} program[] = {
#if HAS_LINK_REGISTER
	AT(IN(R_RETURN), "\xfd\x7b\xbf\xa9"), /* stp x29, x30, [sp, #-16]! */
	AT(8, "\xfd\x03\x00\x91"),	      /* mov x29, sp */
	AT(IN_FRAME, "\x00\x02\x3f\xd6"),     /* blr x16 */
	AT(IN_FRAME, "\xfd\x7b\xc1\xa8"),     /* ldp x29, x30, [sp], #16 */
	AT(IN(R_RETURN), "\xc0\x03\x5f\xd6"), /* ret */

	AT(IN(R_RETURN), "\xfe\x03\x00\xf9"), /* str x30, [sp] */
	AT(0, "\x40\x01\x3f\xd6"),	      /* blr x10 */
	AT(0, "\xfe\x03\x40\xf9"),	      /* ldr x30, [sp] */
	AT(IN(R_RETURN), "\x20\x02\x1f\xd6"), /* br x17 */
#else
	/* A frame on the slow path alone, with a jump through a table in it. */
	AT(0, "\x75\x03"),	      /* jne */
	AT(0, "\xc2\x10\x00"),	      /* ret $16 */
	AT(0, "\x55"),		      /* push %rbp */
	AT(8, "\x48\x89\xe5"),	      /* mov %rsp,%rbp */
	AT(IN_FRAME, "\x73\x03"),     /* jae */
	AT(IN_FRAME, "\x90"),	      /* nop */
	AT(IN_FRAME, "\xff\xe0"),     /* jmp *%rax */
	AT(IN_FRAME, "\x48\x8b\xe5"), /* mov %rbp,%rsp */
	AT(IN_FRAME, "\x5d"),	      /* pop %rbp */
	AT(0, "\xff\xe1"),	      /* jmp *%rcx */

	/* Arguments are pushed under the return address, in two ways. */
	AT(0, "\x5b"),		   /* pop %rbx */
	AT(IN(R_BX), "\x50"),	   /* push %rax */
	AT(IN(R_BX), "\x75\xfd"),  /* jne, to that */
	AT(IN(R_BX), "\x53"),	   /* push %rbx */
	AT(0, "\x51"),		   /* push %rcx */
	AT(8, "\xff\x74\x24\x08"), /* push 8(%rsp) */
	AT(0, "\xeb\x00"),	   /* jmp */
	AT(0, "\xc3"),		   /* ret */

	AT(LOST, "\x4c\x29\xd4"), /* sub %r10,%rsp */
	AT(0, "\xc3"),
#endif
};

static int place_of(struct rule rule)
{
	assert_int_equal(rule.kind, RULE_BUILTIN);
	if (rule.ra_from == FROM_NOWHERE)
		return LOST;
	if (!(rule.ra_from & FROM_MEMORY))
		return IN(rule.ra_from);
	return rule.cfa_reg == R_FP ? IN_FRAME : rule.cfa_offset + rule.ra_offset;
}

static void each_instruction_of_a_builtin_has_its_return_address(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer code = { 0 };
	CLEANUP(buffer_release) struct buffer table = { 0 };
	CLEANUP(rows_release) struct rows rows;

	for (size_t i = 0; i < ARRAY_SIZE(program); i++)
		buffer_append(&code, program[i].bytes, program[i].size);
	rows_init(&rows, &(struct layout){ 0 });
	assert_int_equal(v8_lay_code(reader_of(code.data, code.size), 0, &rows), 0);
	assert_int_equal(rows_encode(&rows, &table), 0);

	struct table view = { (const uint32_t *)table.data, table.size };

	assert_true(table_valid(view));
	for (size_t i = 0, offset = 0; i < ARRAY_SIZE(program); offset += program[i++].size)
		if (place_of(table_find(view, offset)) != program[i].place)
			fail_msg("instruction %zu has %d", i, place_of(table_find(view, offset)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_instruction_of_a_builtin_has_its_return_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
