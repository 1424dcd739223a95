#include <setjmp.h>
#include <stdarg.h>

#include "base/buffer.h"

#include <cmocka.h>

static void strings_keep_their_ends(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer buffer = { 0 };

	buffer_append(&buffer, NULL, 0);
	buffer_append_string(&buffer, "ab");
	buffer_append_string(&buffer, NULL);
	buffer_append(&buffer, "cd", 1);
	assert_false(buffer.failed);
	assert_int_equal(buffer.size, 5);
	assert_memory_equal(buffer.data, "ab\0\0c", 5);
}

static void failure_sticks_until_release(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer buffer = { 0 };

	buffer_append(&buffer, "a", 1);
	assert_null(buffer_extend(&buffer, SIZE_MAX));
	buffer_append(&buffer, "b", 1);
	assert_true(buffer.failed);
	assert_int_equal(buffer.size, 1);
	buffer_release(&buffer);
	assert_non_null(buffer_extend(&buffer, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strings_keep_their_ends),
		cmocka_unit_test(failure_sticks_until_release),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
