#include <setjmp.h>
#include <stdarg.h>

#include "base/macros.h"
#include "collect/stack/walk.h"

#include <cmocka.h>
#include <string.h>

/* A small machine: each function has 256 bytes and one rule, and the stack has 4096 words. */
#define FUNCTIONS 8
#define AT(function, offset) (0x1000 + 256 * (uint64_t)(function) + (offset))
#define SLOT(index) (0x700000 + 8 * (uint64_t)(index))

static struct rule rules[FUNCTIONS];
static uint8_t text[256 * FUNCTIONS + 8];
static uint64_t stack[4096], frames[MAX_USER_FRAMES];
static int pending_function;
static struct walker walker;

static bool load(UNUSED struct walker *unused, uint64_t address, uint64_t *ret)
{
	if (address - SLOT(0) > sizeof(stack) - 8)
		return false;
	memcpy(ret, (uint8_t *)stack + (address - SLOT(0)), 8);
	return true;
}

static enum stop code(UNUSED struct walker *unused, uint64_t address, uint64_t *ret)
{
	if (address - AT(0, 0) > sizeof(text) - 8)
		return STOP_UNREADABLE;
	memcpy(ret, text + (address - AT(0, 0)), 8);
	return WALK_ON;
}

static enum stop find(UNUSED struct walker *unused, uint64_t address, struct rule *ret)
{
	uint64_t function = (address - AT(0, 0)) / 256;

	if (function >= FUNCTIONS)
		return STOP_UNKNOWN_CODE;
	*ret = rules[function];
	return (int)function == pending_function ? STOP_TABLE_PENDING : WALK_ON;
}

static struct rule step(int32_t frame_size)
{
	return (struct rule){ RULE_STEP,
			      R_SP,
			      .cfa_offset = frame_size,
			      .ra_from = FROM_MEMORY | R_CFA,
			      .ra_offset = -8,
			      .fp_from = R_FP,
			      .bx_from = R_BX };
}

/* Function 0 is the root; the rest have frames of one word. */
static void reset(uint64_t pc, uint64_t fp)
{
	static const struct walker_source source = { load, code, find };

	memset(text, 0, sizeof(text));
	memset(stack, 0, sizeof(stack));
	rules[0] = (struct rule){ RULE_OUTERMOST };
	for (int i = 1; i < FUNCTIONS; i++)
		rules[i] = step(8);
	pending_function = -1;
	walker = (struct walker){ &source, .frames = frames };
	walker.walk.registers =
		(struct registers){ { [R_PC] = pc, [R_SP] = SLOT(0), [R_FP] = fp }, R_ALL };
	frames[walker.walk.depth++] = pc;
}

/* Writes a direct call, and returns its return address. */
static uint64_t call(int from, int to)
{
	int32_t distance = (int32_t)(AT(to, 0) - AT(from, 21));

	text[256 * from + 16] = 0xe8;
	memcpy(&text[256 * from + 17], &distance, 4);
	return AT(from, 21);
}

#define assert_walk(stop, ...)                                             \
	do {                                                               \
		const uint64_t expected[] = { __VA_ARGS__ };               \
		assert_int_equal(walker_run(&walker), stop);               \
		assert_int_equal(walker.walk.depth, ARRAY_SIZE(expected)); \
		assert_memory_equal(frames, expected, sizeof(expected));   \
	} while (0)

static void a_return_address_just_past_its_function_belongs_to_the_call(UNUSED void **state)
{
	reset(AT(2, 0), 0);
	stack[0] = AT(1, 0);
	assert_walk(STOP_ROOT, AT(2, 0), AT(0, 255));
}

static void a_walk_that_lacked_a_table_goes_on_where_it_stopped(UNUSED void **state)
{
	reset(AT(2, 5), 0);
	stack[0] = AT(1, 9);
	stack[1] = AT(0, 9);
	pending_function = 1;
	assert_walk(STOP_TABLE_PENDING, AT(2, 5), AT(1, 8));
	pending_function = -1;
	assert_walk(STOP_ROOT, AT(2, 5), AT(1, 8), AT(0, 8));
}

static void a_signal_restores_every_register_and_an_exact_pc(UNUSED void **state)
{
	reset(AT(1, 0), 0);
	rules[1] = (struct rule){ RULE_SIGNAL };
	rules[2].cfa_reg = R_10;
	stack[5 + 2] = SLOT(100); /* r10 */
	stack[5 + 15] = SLOT(90); /* rsp */
	stack[5 + 16] = AT(2, 0); /* rip */
	stack[100] = AT(0, 9);
	assert_walk(STOP_ROOT, AT(1, 0), AT(2, 0), AT(0, 8));
}

static void a_register_that_a_callee_may_have_changed_is_not_trusted(UNUSED void **state)
{
	reset(AT(2, 0), 0);
	walker.walk.registers.value[R_12] = SLOT(1);
	rules[1].cfa_reg = R_12;
	stack[0] = AT(1, 9);
	stack[1] = AT(0, 9);
	assert_walk(STOP_LOST_REGISTER, AT(2, 0), AT(1, 8));
}

static void a_register_from_the_innermost_frame_stands_if_it_leads_to_a_call(UNUSED void **state)
{
	const int doubt_of[][2] = { { R_AX, 0 }, { R_12, 2 } };

	for (size_t i = 0; i < ARRAY_SIZE(doubt_of); i++) {
		reset(AT(2, 0), 0);
		rules[1].cfa_reg = doubt_of[i][0];
		walker.walk.registers.value[doubt_of[i][0]] = SLOT(7);
		stack[0] = AT(1, 9);
		stack[7] = call(0, 1);
		assert_walk(STOP_ROOT, AT(2, 0), AT(1, 8), AT(0, 20));
		assert_int_equal(walker.walk.doubt, doubt_of[i][1]);
	}
}

static void a_hop_leads_down_the_stack_to_a_call_or_an_exact_pc(UNUSED void **state)
{
	for (int is_call = 0; is_call <= 1; is_call++) {
		reset(AT(1, 0), 0);
		walker.walk.registers.value[R_SP] = SLOT(100);
		rules[1].kind = RULE_HOP_DEREF;
		rules[1].cfa_index = FROM_NOWHERE;
		stack[101] = SLOT(5);
		stack[4] = is_call ? call(0, 1) : AT(0, 21);
		assert_walk(STOP_ROOT, AT(1, 0), AT(0, 21 - is_call));
	}
}

static void a_diverted_return_is_put_back(UNUSED void **state)
{
	reset(AT(1, 0), 0);
	stack[0] = AT(FUNCTIONS, 100);
	walker.walk.diverted[0] = (struct diverted_return){ SLOT(3), AT(2, 9) };
	assert_walk(STOP_UNKNOWN_CODE, AT(1, 0), AT(FUNCTIONS, 99));
	walker.walk.diverted[1] = (struct diverted_return){ SLOT(1), AT(0, 9) };
	assert_walk(STOP_ROOT, AT(1, 0), AT(0, 8));
}

static void a_forged_return_address_is_a_root_only_if_it_leads_to_a_call(UNUSED void **state)
{
	reset(AT(1, 0), 0);
	walker.stack_root = UINT64_C(1) << 40;
	rules[1] = step(16);
	rules[2] = (struct rule){ RULE_NONE };
	stack[1] = AT(2, 13);
	assert_walk(STOP_NO_INFO, AT(1, 0), AT(2, 12));
	call(2, 3);
	assert_walk(STOP_ROOT, AT(1, 0), AT(2, 12));
	walker.stack_root = SLOT(4096);
	assert_walk(STOP_NO_INFO, AT(1, 0), AT(2, 12));
}

static uint64_t call_indirectly(int from)
{
	memcpy(&text[256 * from + 30], (uint8_t[]){ 0xff, 0xd0 }, 2);
	return AT(from, 32);
}

static void generated_code_is_left_at_the_first_call_that_leads_to_a_root(UNUSED void **state)
{
	reset(AT(4, 0), 0);
	rules[4] = (struct rule){ RULE_JIT };
	stack[3] = call(2, 3);
	stack[4] = call(0, 2);
	stack[10] = call_indirectly(3);
	stack[11] = AT(4, 50);
	stack[20] = call_indirectly(1);
	stack[21] = AT(0, 9);
	assert_walk(STOP_ROOT, AT(4, 0), GAP_ADDRESS, AT(1, 31), AT(0, 8));
}

static void a_resumption_that_reaches_no_root_stays_in_doubt(UNUSED void **state)
{
	reset(AT(4, 0), 0);
	rules[4] = (struct rule){ RULE_JIT };
	stack[10] = call_indirectly(3);
	assert_int_equal(walker_run(&walker), STOP_NO_INFO);
	assert_int_equal(walker.walk.doubt, 1);
}

static void clone_is_a_root_in_the_child_alone(UNUSED void **state)
{
	reset(AT(1, 0), 0);
	rules[1].kind = RULE_CLONE;
	stack[0] = AT(0, 9);
	assert_walk(STOP_ROOT, AT(1, 0));
	walker.walk.registers.value[R_AX] = 4321;
	assert_walk(STOP_ROOT, AT(1, 0), AT(0, 8));
}

static void a_frame_that_does_not_move_the_stack_ends_the_walk(UNUSED void **state)
{
	reset(AT(1, 0), 0);
	rules[1] = step(0);
	assert_walk(STOP_BAD_FRAME, AT(1, 0));
}

static void the_last_frame_that_fits_may_be_the_root(UNUSED void **state)
{
	for (size_t depth = MAX_USER_FRAMES; depth <= MAX_USER_FRAMES + 1; depth++) {
		reset(AT(1, 0), 0);
		for (size_t i = 0; i < depth - 1; i++)
			stack[i] = AT(i < depth - 2, 9);
		assert_int_equal(walker_run(&walker),
				 depth > MAX_USER_FRAMES ? STOP_TOO_DEEP : STOP_ROOT);
		assert_int_equal(walker.walk.depth, MAX_USER_FRAMES);
	}
}

static void reset_without_rule(uint64_t offset)
{
	reset(AT(2, offset), SLOT(10));
	rules[2] = (struct rule){ RULE_NONE };
	memcpy(&text[512], (uint8_t[]){ 0x55, 0x48, 0x89, 0xe5, 0x90, 0x5d, 0xc3 }, 7);
}

static void a_guess_is_right_in_the_prologue_the_body_and_the_epilogue(UNUSED void **state)
{
	const int slot_of_return_address[][2] = { { 0, 0 }, { 1, 1 }, { 4, 11 }, { 6, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(slot_of_return_address); i++) {
		reset_without_rule(slot_of_return_address[i][0]);
		stack[slot_of_return_address[i][1]] = call(0, 2);
		assert_walk(STOP_ROOT, AT(2, slot_of_return_address[i][0]), AT(0, 20));
		assert_true(walker.walk.guessed);
		assert_int_equal(walker.walk.doubt, 0);
	}
}

static void a_guess_is_refused_if_no_call_precedes_it_or_the_frame_is_anothers(UNUSED void **state)
{
	reset_without_rule(4);
	stack[11] = AT(0, 100);
	assert_walk(STOP_NO_INFO, AT(2, 4));
	stack[11] = call(0, 1);
	assert_walk(STOP_NO_INFO, AT(2, 4));
	assert_false(walker.walk.guessed);
}

static void a_guess_after_an_indirect_call_is_in_doubt(UNUSED void **state)
{
	reset_without_rule(4);
	memcpy(&text[256 + 30], (uint8_t[]){ 0xff, 0xd0 }, 2);
	stack[11] = AT(1, 32);
	assert_walk(STOP_BAD_FRAME, AT(2, 4), AT(1, 31));
	assert_int_equal(walker.walk.doubt, 1);
}

static void a_zero_is_a_root_only_where_a_stack_can_begin(UNUSED void **state)
{
	const uint64_t elsewhere = UINT64_C(1) << 40;
	const struct {
		int frame_size;
		uint64_t stack_root;
		int slot_of_a_caller;
		enum stop stop;
	} cases[] = {
		{ 16, elsewhere, 99, STOP_ROOT },	{ 8, elsewhere, 99, STOP_BAD_FRAME },
		{ 16, SLOT(4096), 99, STOP_BAD_FRAME }, { 16, 0, 99, STOP_BAD_FRAME },
		{ 16, elsewhere, 5, STOP_BAD_FRAME },	{ sizeof(stack), 0, 99, STOP_ROOT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		reset(AT(1, 0), 0);
		rules[1] = step(cases[i].frame_size);
		walker.stack_root = cases[i].stack_root;
		stack[cases[i].slot_of_a_caller] = call(0, 1);
		assert_walk(cases[i].stop, AT(1, 0));
	}
}

/* Function 2 owns the record at slot 10, and has called 3, which is the leaf and has no frame. */
static void reset_below_a_record(void)
{
	reset_without_rule(256 + 9);
	rules[3] = (struct rule){ RULE_NONE };
	stack[11] = call(0, 2);
	stack[3] = call(2, 3);
}

static void a_return_address_below_the_record_is_a_gap(UNUSED void **state)
{
	reset_below_a_record();
	assert_walk(STOP_ROOT, AT(3, 9), GAP_ADDRESS, AT(0, 20));
}

static void a_return_address_within_the_owners_frame_is_left_over(UNUSED void **state)
{
	reset_below_a_record();
	memcpy(&text[512 + 4], (uint8_t[]){ 0x53, 0x48, 0x83, 0xec, 72 }, 5); /* push; sub */
	assert_walk(STOP_ROOT, AT(3, 9), AT(0, 20));
}

static void any_rules_over_any_stack_come_to_an_end(UNUSED void **state)
{
	unsigned seed = 1;

	for (int round = 0; round < 3000; round++) {
		reset(AT(rand_r(&seed) % FUNCTIONS, 1), SLOT(rand_r(&seed) % 64));
		for (size_t i = 0; i < sizeof(rules); i++)
			((uint8_t *)rules)[i] = rand_r(&seed) % 4 ? 0 : rand_r(&seed);
		for (size_t i = 0; i < FUNCTIONS; i++) {
			if (rand_r(&seed) % 2)
				rules[i] = step(rand_r(&seed) % 5 * 8 - 8);
			rules[i].kind = rand_r(&seed) % (RULE_JIT + 2);
		}
		for (size_t i = 0; i < 256; i++)
			stack[i] = rand_r(&seed) % 2 ? AT(0, rand_r(&seed) % 2100)
						     : SLOT(rand_r(&seed) % 256);
		assert_in_range(walker_run(&walker), STOP_ROOT, STOP_TOO_DEEP);
		assert_in_range(walker.walk.depth, 1, MAX_USER_FRAMES);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_return_address_just_past_its_function_belongs_to_the_call),
		cmocka_unit_test(a_walk_that_lacked_a_table_goes_on_where_it_stopped),
		cmocka_unit_test(a_signal_restores_every_register_and_an_exact_pc),
		cmocka_unit_test(a_register_that_a_callee_may_have_changed_is_not_trusted),
		cmocka_unit_test(a_register_from_the_innermost_frame_stands_if_it_leads_to_a_call),
		cmocka_unit_test(a_hop_leads_down_the_stack_to_a_call_or_an_exact_pc),
		cmocka_unit_test(a_diverted_return_is_put_back),
		cmocka_unit_test(a_forged_return_address_is_a_root_only_if_it_leads_to_a_call),
		cmocka_unit_test(generated_code_is_left_at_the_first_call_that_leads_to_a_root),
		cmocka_unit_test(a_resumption_that_reaches_no_root_stays_in_doubt),
		cmocka_unit_test(clone_is_a_root_in_the_child_alone),
		cmocka_unit_test(a_frame_that_does_not_move_the_stack_ends_the_walk),
		cmocka_unit_test(the_last_frame_that_fits_may_be_the_root),
		cmocka_unit_test(a_guess_is_right_in_the_prologue_the_body_and_the_epilogue),
		cmocka_unit_test(
			a_guess_is_refused_if_no_call_precedes_it_or_the_frame_is_anothers),
		cmocka_unit_test(a_guess_after_an_indirect_call_is_in_doubt),
		cmocka_unit_test(a_zero_is_a_root_only_where_a_stack_can_begin),
		cmocka_unit_test(a_return_address_below_the_record_is_a_gap),
		cmocka_unit_test(a_return_address_within_the_owners_frame_is_left_over),
		cmocka_unit_test(any_rules_over_any_stack_come_to_an_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
