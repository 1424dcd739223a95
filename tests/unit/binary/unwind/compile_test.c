#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "subject.h"

#define AT_CFA (FROM_MEMORY | R_CFA)
#define CFA(its_kind, reg, offset) .kind = its_kind, .cfa_reg = reg, .cfa_offset = offset
#define RA .ra_from = AT_CFA, .ra_offset = -8
#define SAME .fp_from = R_FP, .bx_from = R_BX
#define SAVED .fp_from = AT_CFA, .fp_offset = -16, .bx_from = AT_CFA, .bx_offset = -24

static const struct {
	const char *label;
	struct rule rule;
} expected[] = {
	{ "outermost", { RULE_OUTERMOST } },
	{ "entry", { CFA(RULE_STEP, R_SP, 8), RA, SAME } },
	{ "pushed_fp",
	  { CFA(RULE_STEP, R_SP, 16), RA, .fp_from = AT_CFA, .fp_offset = -16, .bx_from = R_BX } },
	{ "from_fp", { CFA(RULE_STEP, R_FP, 16), RA, SAVED } },
	{ "early_return", { CFA(RULE_STEP, R_SP, 8), RA, SAME } },
	{ "state_restored", { CFA(RULE_STEP, R_FP, 16), RA, SAVED } },
	{ "huge_frame", { CFA(RULE_STEP, R_SP, 0x200010), RA, SAVED } },
	{ "beyond_32_bits", { RULE_UNSUPPORTED } },
	{ "gap", { RULE_UNREAD } },
	{ "from_r11", { CFA(RULE_STEP, R_11, 8), RA, SAME } },
	{ "vfork_like", { CFA(RULE_STEP, R_SP, 0), .ra_from = R_DI, SAME } },
	{ "longjmp_like",
	  { CFA(RULE_SWITCH, R_8, 0), .ra_from = R_DX, .fp_from = R_9,
	    .bx_from = FROM_MEMORY | R_DI } },
	{ "sp_in_memory", { RULE_UNSUPPORTED } },
	{ "realigned",
	  { CFA(RULE_DEREF, R_FP, -8), .cfa_index = FROM_NOWHERE, RA, .fp_from = FROM_MEMORY | R_FP,
	    .bx_from = R_BX } },
	{ "loaded",
	  { CFA(RULE_DEREF, R_SP, 40), .cfa_index = FROM_NOWHERE, .cfa_addend = 8, RA, SAME } },
	{ "indexed", { CFA(RULE_DEREF, R_SP, 8), .cfa_index = R_9, .cfa_addend = 8, RA, SAME } },
	{ "lost_registers",
	  { CFA(RULE_STEP, R_SP, 8), RA, .fp_from = FROM_NOWHERE, .bx_from = FROM_NOWHERE } },
	{ "masked", { RULE_UNSUPPORTED } },
	{ "signal", { RULE_SIGNAL } },
};

/* `labels` has the symbols, which `subject` may have lost. */
static void check_rules(const struct subject *subject, const struct subject *labels)
{
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		uint64_t address = subject_symbol(labels, expected[i].label).st_value;
		struct rule rule = subject_rule_at(subject, address);

		if (memcmp(&rule, &expected[i].rule, sizeof(rule)) != 0)
			fail_msg("the rule at %s is wrong; its kind is %d", expected[i].label,
				 rule.kind);
	}
}

static void check_file(const char *path)
{
	SUBJECT subject = subject_open(path);

	check_rules(&subject, &subject);
}

static void every_kind_of_rule_compiles_under_every_linker(UNUSED void **state)
{
	check_file(FIXTURE("rules.bfd"));
	check_file(FIXTURE("rules.gold"));
	check_file(FIXTURE("rules.lld"));
	check_file(FIXTURE("rules.fixed"));
	check_file(FIXTURE("rules.prelinked"));
}

static void eh_frame_is_found_without_its_header(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("rules.no_header"));

	assert_null(binary_segment(subject.binary, PT_GNU_EH_FRAME));
	check_rules(&subject, &subject);
}

static void eh_frame_is_found_without_sections(UNUSED void **state)
{
	SUBJECT whole = subject_open(FIXTURE("rules.lld"));
	SUBJECT bare = subject_of(subject_copy_without_sections(&whole));

	check_rules(&bare, &whole);
}

static void a_damaged_search_table_costs_nothing(UNUSED void **state)
{
	SUBJECT whole = subject_open(FIXTURE("rules.bfd"));
	const GElf_Phdr *header = binary_segment(whole.binary, PT_GNU_EH_FRAME);
	int fd = subject_copy(&whole);

	assert_int_equal(pwrite(fd, "garbage, garbage", 16, header->p_offset + 12), 16);
	SUBJECT damaged = subject_of(fd);
	check_rules(&damaged, &whole);
}

static void debug_frame_serves_where_there_is_no_eh_frame(UNUSED void **state)
{
	SUBJECT compressed = subject_open(FIXTURE("rules.compressed"));
	SUBJECT bare = subject_of(subject_copy_without_sections(&compressed));

	assert_int_equal(subject_rule_at(&bare, subject_symbol(&compressed, "entry").st_value).kind,
			 RULE_UNREAD);
	check_rules(&compressed, &compressed);
	check_file(FIXTURE("rules.debug_frame"));
}

static void an_unknown_instruction_costs_only_its_function(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("broken.so"));

	assert_int_equal(subject_rule(&subject, "before_broken").kind, RULE_STEP);
	assert_int_equal(subject_rule(&subject, "broken").kind, RULE_UNREAD);
	assert_int_equal(subject_rule(&subject, "after_broken").kind, RULE_STEP);
}

static void an_overlong_fde_yields_to_the_next(UNUSED void **state)
{
	SUBJECT whole = subject_open(FIXTURE("rules.no_header"));
	uint32_t cie_length = 0;
	uint32_t range = INT32_MAX;
	GElf_Shdr eh_frame = { 0 };
	int fd = subject_copy(&whole);

	/* The first FDE follows the first CIE. Its range follows its length, CIE and start. */
	assert_non_null(binary_section(whole.binary, ".eh_frame", &eh_frame));
	assert_int_equal(pread(fd, &cie_length, 4, eh_frame.sh_offset), 4);
	assert_int_equal(pwrite(fd, &range, 4, eh_frame.sh_offset + 4 + cie_length + 12), 4);
	SUBJECT overlapping = subject_of(fd);
	check_rules(&overlapping, &whole);
}

static void the_entry_point_of_a_library_is_no_root(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("entry_is_text.so"));

	assert_int_equal(subject.binary->header.e_entry,
			 subject_symbol(&subject, "first").st_value);
	assert_int_equal(subject_rule(&subject, "first").kind, RULE_UNREAD);
}

static void the_entry_point_of_a_loader_is_a_root(UNUSED void **state)
{
	SUBJECT glibc = subject_open(LIBRARY("ld-linux-x86-64.so.2"));
	SUBJECT musl = subject_open("/lib/ld-musl-x86_64.so.1");

	assert_int_equal(subject_rule_at(&glibc, glibc.binary->header.e_entry).kind,
			 RULE_OUTERMOST);
	assert_int_equal(subject_rule_at(&musl, musl.binary->header.e_entry).kind, RULE_OUTERMOST);
}

static void another_machine_is_refused(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("rules.bfd"));
	struct buffer table = { 0 };

	subject.binary->header.e_machine = EM_RISCV;
	assert_int_equal(unwind_compile(subject.binary, &table, NULL), -EOPNOTSUPP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_of_rule_compiles_under_every_linker),
		cmocka_unit_test(eh_frame_is_found_without_its_header),
		cmocka_unit_test(eh_frame_is_found_without_sections),
		cmocka_unit_test(a_damaged_search_table_costs_nothing),
		cmocka_unit_test(debug_frame_serves_where_there_is_no_eh_frame),
		cmocka_unit_test(an_unknown_instruction_costs_only_its_function),
		cmocka_unit_test(an_overlong_fde_yields_to_the_next),
		cmocka_unit_test(the_entry_point_of_a_library_is_no_root),
		cmocka_unit_test(the_entry_point_of_a_loader_is_a_root),
		cmocka_unit_test(another_machine_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
