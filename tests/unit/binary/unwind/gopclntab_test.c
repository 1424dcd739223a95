#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/unwind/gopclntab.h"
#include "subject.h"

#define TABLE CLEANUP(gopclntab_freep) struct gopclntab *

static struct go_function function_named(const struct subject *subject, const char *name)
{
	TABLE table = NULL;
	struct go_function function = { 0 };

	assert_int_equal(gopclntab_open(subject->binary, &table), 0);
	for (size_t i = 0; gopclntab_function(table, i, &function); i++)
		if (text_equal(function.name, name))
			return (struct go_function){ .start = function.start, .end = function.end };
	fail_msg("no function %s", name);
	return function;
}

static void check_addresses(const char *path)
{
	SUBJECT whole = subject_open(path);
	SUBJECT bare = subject_of(subject_copy_without_sections(&whole));
	uint64_t main = subject_symbol(&whole, "main.main").st_value;

	assert_int_equal(function_named(&whole, "main.main").start, main);
	assert_int_equal(function_named(&bare, "main.main").start, main);
}

static void functions_are_where_the_symbol_table_says(UNUSED void **state)
{
	check_addresses(FIXTURE("gopher.plain"));
	check_addresses(FIXTURE("gopher.cgo"));
}

static void an_inlined_call_has_both_its_lines(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("gopher.cgo"));
	struct go_function main = function_named(&subject, "main.main");
	struct go_line lines[8];
	TABLE table = NULL;
	size_t seen = 0;

	assert_int_equal(gopclntab_open_with_inlines(subject.binary, &table), 0);
	for (uint64_t at = main.start; at < main.end; at++) {
		size_t count = gopclntab_lines(table, at, lines, ARRAY_SIZE(lines));

		assert_string_equal(lines[count - 1].name, "main.main");
		if (count < 2 || !text_equal(lines[count - 2].name, "main.inlined"))
			continue;
		seen++;
		assert_string_equal(path_name(lines[count - 2].file), "gopher.go");
		assert_int_equal(lines[count - 2].line, 9);
		assert_int_equal(lines[count - 1].line, 13);
	}
	assert_true(seen > 0);
	assert_int_equal(gopclntab_lines(table, 1, lines, ARRAY_SIZE(lines)), 0);
}

static void other_languages_have_no_table(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("rules.bfd"));
	struct gopclntab *table;

	assert_int_equal(gopclntab_open(subject.binary, &table), -ENOENT);
}

/* The kinds of rule in a function, as bits. */
static unsigned kinds_in(const struct subject *subject, const char *name)
{
	struct go_function function = function_named(subject, name);
	unsigned kinds = 0;

	for (uint64_t at = function.start; at < function.end; at++)
		kinds |= 1U << subject_rule_at(subject, at).kind;
	return kinds & ~(1U << RULE_NONE | 1U << RULE_UNREAD);
}

static void the_runtime_has_roots_and_switches(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("gopher.cgo"));

	assert_int_equal(kinds_in(&subject, "main.main"), 1 << RULE_STEP);
	assert_int_equal(kinds_in(&subject, "runtime.goexit"), 1 << RULE_OUTERMOST);
	assert_int_equal(kinds_in(&subject, "runtime.mstart"), 1 << RULE_OUTERMOST);
	assert_int_equal(kinds_in(&subject, "runtime.mcall"), 1 << RULE_STEP | 1 << RULE_OUTERMOST);
	assert_int_equal(kinds_in(&subject, "runtime.morestack"),
			 1 << RULE_STEP | 1 << RULE_OUTERMOST);
	assert_int_equal(kinds_in(&subject, "runtime.nanotime1"),
			 1 << RULE_STEP | 1 << RULE_SWITCH);
	assert_int_equal(kinds_in(&subject, "runtime.cgocallback"),
			 1 << RULE_STEP | 1 << RULE_SWITCH);
}

static void vfork_has_its_return_address_in_a_register(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("gopher.plain"));
	struct go_function vfork = function_named(&subject, "syscall.rawVforkSyscall");
	int bytes = 0;

	for (uint64_t at = vfork.start; at < vfork.end; at++) {
		struct rule rule = subject_rule_at(&subject, at);

		bytes += rule.ra_from == R_12 && rule.cfa_offset == 0;
	}
	assert_int_equal(bytes, 4); /* syscall; push %r12 */
}

static void c_code_in_a_go_program_keeps_its_cfi(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("gopher.cgo"));

	assert_int_equal(subject_rule(&subject, "from_c").bx_from, R_BX);
	assert_int_equal(subject_rule(&subject, "main.main").bx_from, FROM_NOWHERE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_are_where_the_symbol_table_says),
		cmocka_unit_test(an_inlined_call_has_both_its_lines),
		cmocka_unit_test(other_languages_have_no_table),
		cmocka_unit_test(the_runtime_has_roots_and_switches),
		cmocka_unit_test(vfork_has_its_return_address_in_a_register),
		cmocka_unit_test(c_code_in_a_go_program_keeps_its_cfi),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
