#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/unwind/derive/derive.h"
#include "subject.h"
#include "tests/oracle/patched.h"

#define AT_CFA (FROM_MEMORY | R_CFA)
#define RA .ra_from = AT_CFA, .ra_offset = -8
#define BY(reg, offset) .kind = RULE_DERIVED, .cfa_reg = reg, .cfa_offset = offset, RA
#define BY_SLOT(reg, offset, addend)                                                            \
	.kind = RULE_DERIVED_DEREF, .cfa_reg = reg, .cfa_offset = offset, .cfa_addend = addend, \
	.cfa_index = FROM_NOWHERE, RA
#define FP(offset) .fp_from = (offset) ? AT_CFA : R_FP, .fp_offset = offset
#define BX(offset) .bx_from = (offset) ? AT_CFA : R_BX, .bx_offset = offset

static const struct {
	const char *label;
	struct rule rule;
} expected[] = {
	{ "entry", { BY(R_SP, 8), FP(0), BX(0) } },
	{ "pushed", { BY(R_SP, 48), FP(-16), BX(-24) } },
	{ "tail_call", { BY(R_SP, 8), FP(0), BX(0) } },
	{ "fails", { BY(R_SP, 48), FP(-16), BX(-24) } },
	{ "in_never_returns", { BY(R_SP, 16), FP(0), BX(0) } },
	{ "second_entry", { BY(R_SP, 8), FP(0), BX(0) } },
	{ "dispatch", { BY(R_SP, 16), FP(0), BX(-16) } },
	{ "case", { BY(R_SP, 16), FP(0), BX(-16) } },
	{ "sp_in_rax", { BY(R_AX, 8), FP(0), BX(0) } },
	{ "sp_in_slot", { BY_SLOT(R_SP, 128, 8), FP(0), BX(0) } },
	{ "distance_in_r11", { BY(R_11, 8), .cfa_index = CFA_ABOVE_SP, FP(0), BX(0) } },
	{ "distance_in_slot",
	  { RULE_DERIVED_DEREF, R_SP, CFA_ABOVE_SP, RA, FP(0), .bx_from = FROM_MEMORY | R_SP,
	    .bx_offset = 72, .cfa_offset = 64, .cfa_addend = 8 } },
	{ "thunk", { BY(R_SP, 8), FP(0), BX(0) } },
	{ "sp_at_fp", { BY_SLOT(R_SP, 64, 16), FP(-16), BX(0) } },
	{ "not_yet_saved", { BY(R_FP, 16), FP(-16), BX(0) } },
	{ "sized_at_run_time", { BY(R_FP, 16), FP(-16), BX(-24) } },
	{ "probing", { BY(R_11, 0x4008), FP(0), BX(0) } },
	{ "probed", { BY(R_SP, 0x4008), FP(0), BX(0) } },
	{ "between_odd_calls", { BY(R_SP, 24), FP(-24), BX(-16) } },
	{ "far_from_both_ends", { BY(R_SP, 16), FP(0), BX(-16) } },
	{ "between_stacks",
	  { .kind = RULE_DERIVED,
	    .cfa_reg = R_SP,
	    .cfa_offset = 8,
	    .ra_from = FROM_NOWHERE,
	    FP(0),
	    BX(0) } },
	{ "pushing_in_a_loop", { RULE_NONE } },
};

static uint64_t offset_of(const struct subject *subject, const char *label)
{
	return subject_offset(subject, subject_symbol(subject, label).st_value);
}

static void the_ways_of_assembly_get_their_rules(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("no_cfi.so"));

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		struct rule rule = patched_rule(subject.binary, &subject.bytes,
						offset_of(&subject, expected[i].label));

		if (memcmp(&rule, &expected[i].rule, sizeof(rule)) != 0)
			fail_msg("the rule at %s is wrong: kind %d, CFA r%d%+d, rbp %+d, rbx %+d",
				 expected[i].label, rule.kind, rule.cfa_reg, rule.cfa_offset,
				 rule.fp_offset, rule.bx_offset);
	}
}

static void a_stack_that_is_yet_to_be_entered_is_not_walked(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("no_cfi.so"));
	uint64_t offset = offset_of(&subject, "leaving_its_stack");

	assert_int_not_equal(patched_rule(subject.binary, &subject.bytes, offset).cfa_reg, R_SI);
}

static void only_the_part_that_is_asked_for_is_read(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("no_cfi.so"));

	patched_rule(subject.binary, &subject.bytes, offset_of(&subject, "entry"));
	assert_int_equal(
		table_find(table_in(&subject.bytes), offset_of(&subject, "far_from_both_ends"))
			.kind,
		RULE_UNREAD);
}

static void patches_change_nothing_but_what_was_unread(UNUSED void **state)
{
	SUBJECT before = subject_open(LIBRARY("libgmp.so.10"));
	SUBJECT after = subject_open(LIBRARY("libgmp.so.10"));
	const struct code_segment *code = &before.binary->layout.segments[0];
	unsigned seed = 1;

	for (int i = 0; i < 300; i++)
		patched_rule(after.binary, &after.bytes, code->offset + rand_r(&seed) % code->size);
	assert_true(after.bytes.size > before.bytes.size);
	for (uint64_t at = 0; at < code->offset + code->size + DERIVE_WINDOW; at++) {
		struct rule old = table_find(before.table, at);
		struct rule new = table_find(table_in(&after.bytes), at);

		if (old.kind != RULE_UNREAD)
			assert_memory_equal(&old, &new, sizeof(old));
	}
}

static void a_patch_cannot_bring_rules_that_go_unchecked(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("no_cfi.so"));
	SUBJECT other = subject_open(FIXTURE("rules.bfd"));
	CLEANUP(buffer_release) struct buffer out = { 0 };
	struct patch_range range = patch_range_at(subject.table, offset_of(&subject, "entry"));

	assert_int_equal(patch_splice(subject.table, range, other.table, &out), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_ways_of_assembly_get_their_rules),
		cmocka_unit_test(a_stack_that_is_yet_to_be_entered_is_not_walked),
		cmocka_unit_test(only_the_part_that_is_asked_for_is_read),
		cmocka_unit_test(patches_change_nothing_but_what_was_unread),
		cmocka_unit_test(a_patch_cannot_bring_rules_that_go_unchecked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
