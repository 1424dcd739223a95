#include <setjmp.h>
#include <stdarg.h>

#include "base/reader.h"

#include <cmocka.h>

#define READER_OF(literal) reader_of(literal, sizeof(literal) - 1)

static void reading_past_the_end_gives_zeros_and_stays_failed(UNUSED void **state)
{
	struct reader reader = READER_OF("\1\2\3");

	assert_int_equal(reader_u8(&reader), 1);
	assert_int_equal(reader_u32(&reader), 0);
	reader_seek(&reader, 0);
	assert_int_equal(reader_u8(&reader), 0);
	assert_true(reader.failed);
}

static void a_huge_size_does_not_wrap_around(UNUSED void **state)
{
	struct reader reader = READER_OF("abcd");

	reader_seek(&reader, 2);
	assert_true(reader_slice(&reader, UINT64_MAX).failed);
	assert_true(reader.failed);
}

static void a_slice_cannot_see_beyond_itself(UNUSED void **state)
{
	struct reader reader = READER_OF("ab\0cd\0");
	struct reader slice = reader_slice(&reader, 2);

	assert_string_equal(reader_string(&slice), "");
	assert_true(slice.failed);
	assert_string_equal(reader_string(&reader), "");
	assert_string_equal(reader_string(&reader), "cd");
	assert_false(reader.failed);
}

static void leb128_is_decoded_at_its_limits(UNUSED void **state)
{
	struct reader reader = READER_OF("\xb9\x64"
					 "\xff\x7e"
					 "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
					 "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f"
					 "\x81\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f"
					 "\x80");

	assert_int_equal(reader_uleb(&reader), 12857);
	assert_int_equal(reader_sleb(&reader), -129);
	assert_int_equal(reader_uleb(&reader), UINT64_MAX);
	assert_int_equal(reader_sleb(&reader), INT64_MIN);
	assert_int_equal(reader_uleb(&reader), 1);
	assert_false(reader.failed);
	reader_uleb(&reader);
	assert_true(reader.failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reading_past_the_end_gives_zeros_and_stays_failed),
		cmocka_unit_test(a_huge_size_does_not_wrap_around),
		cmocka_unit_test(a_slice_cannot_see_beyond_itself),
		cmocka_unit_test(leb128_is_decoded_at_its_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
