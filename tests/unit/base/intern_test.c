#include <setjmp.h>
#include <stdarg.h>

#include "base/intern.h"

#include <cmocka.h>

static void equal_bytes_get_one_number_in_order_of_first_sight(UNUSED void **state)
{
	CLEANUP(intern_release) struct intern pool = { 0 };

	assert_int_equal(intern_find(&pool, "", 0), -ENOENT);
	for (int pass = 0; pass < 2; pass++)
		for (int i = 0; i < 5000; i++)
			assert_int_equal(intern_add(&pool, &i, sizeof(i)), i);
	assert_int_equal(intern_count(&pool), 5000);
	assert_int_equal(intern_find(&pool, &(int){ 4321 }, sizeof(int)), 4321);
	assert_int_equal(intern_find(&pool, &(int){ 5000 }, sizeof(int)), -ENOENT);
	assert_true(intern_footprint(&pool) >= 5000 * sizeof(int));
}

static void copies_of_any_length_are_aligned_and_terminated(UNUSED void **state)
{
	CLEANUP(intern_release) struct intern pool = { 0 };
	const char text[] = "each prefix is another entry";

	for (size_t size = 0; size < sizeof(text); size++)
		assert_int_equal(intern_add(&pool, text, size), size);
	for (size_t size = 0; size < sizeof(text); size++) {
		const char *copy = intern_data(&pool, size);

		assert_int_equal(intern_size(&pool, size), size);
		assert_int_equal((uintptr_t)copy % 8, 0);
		assert_memory_equal(copy, text, size);
		assert_int_equal(copy[size], 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_bytes_get_one_number_in_order_of_first_sight),
		cmocka_unit_test(copies_of_any_length_are_aligned_and_terminated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
