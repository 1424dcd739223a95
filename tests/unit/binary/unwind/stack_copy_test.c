#include <setjmp.h>
#include <stdarg.h>

#include "binary/unwind/stack_copy.h"

#include <cmocka.h>

static void only_words_that_were_wholly_copied_can_be_read(UNUSED void **state)
{
	static uint64_t words[4 * STACK_PAGE / 8];
	const struct stack_copy copy = { 0x10000,	   sizeof(words), 1 << 1,
					 (uint8_t *)words, 0x90000,	  STACK_PAGE };
	const uint64_t refused[] = { 0xfff8,  0x10ff9, 0x11000, 0x11ff8,       0x12ff9,
				     0x13000, 0x8fff8, 0x90ff9, UINT64_MAX - 3 };
	const uint64_t read[][2] = { { 0x10000, 0 },
				     { 0x10ff8, 511 },
				     { 0x12ff8, 1535 },
				     { 0x90000, 1536 },
				     { 0x90ff8, 2047 } };
	uint64_t value = 0;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = i;
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_false(stack_copy_read(&copy, refused[i], &value));
	for (size_t i = 0; i < ARRAY_SIZE(read); i++) {
		assert_true(stack_copy_read(&copy, read[i][0], &value));
		assert_int_equal(value, read[i][1]);
	}
	assert_false(stack_copy_read(&(struct stack_copy){ 0 }, 0, &value));
}

static void sizes_that_would_lead_outside_the_bytes_are_invalid(UNUSED void **state)
{
	static uint8_t bytes[64 * STACK_PAGE + 1];
	const struct stack_copy valid[] = {
		{ 0 },
		{ .size = sizeof(bytes) - 1, .bytes = bytes },
		{ .size = 8, .bytes = bytes, .root_size = 8 },
	};
	const struct stack_copy invalid[] = {
		{ .size = 8 },
		{ .size = sizeof(bytes), .bytes = bytes },
		{ .size = 8, .bytes = bytes, .root_size = 9 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(valid); i++)
		assert_true(stack_copy_is_valid(&valid[i]));
	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
		assert_false(stack_copy_is_valid(&invalid[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_words_that_were_wholly_copied_can_be_read),
		cmocka_unit_test(sizes_that_would_lead_outside_the_bytes_are_invalid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
