#include <setjmp.h>
#include <stdarg.h>

#include "base/array.h"

#include <cmocka.h>

static void items_survive_growth(UNUSED void **state)
{
	ARRAY(int) array = { 0 };

	for (int i = 0; i < 1000; i++)
		assert_int_equal(array_push(&array, i), 0);
	assert_int_equal(array.count, 1000);
	for (int i = 0; i < 1000; i++)
		assert_int_equal(array.items[i], i);
	free(array.items);
}

static void a_size_that_overflows_is_refused_and_loses_nothing(UNUSED void **state)
{
	ARRAY(int) array = { 0 };

	assert_int_equal(array_push(&array, 7), 0);
	assert_int_equal(array_reserve(&array, SIZE_MAX), -ENOMEM);
	assert_int_equal(array.count, 1);
	assert_int_equal(array.items[0], 7);
	free(array.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(items_survive_growth),
		cmocka_unit_test(a_size_that_overflows_is_refused_and_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
