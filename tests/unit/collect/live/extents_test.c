#include <setjmp.h>
#include <stdarg.h>

#include "collect/live/extents.h"

#include <cmocka.h>

#define SIZE 200

static int first_fit(const uint64_t *free_at, uint32_t size, uint64_t now)
{
	for (uint32_t end = 0, run = 0; end < SIZE; end++) {
		run = free_at[end] <= now ? run + 1 : 0;
		if (run == size)
			return (int)(end + 1 - size);
	}
	return -ENOSPC;
}

static void runs_never_overlap_and_rest_before_they_are_reused(UNUSED void **state)
{
	CLEANUP(extents_release) struct extents extents = { .size = SIZE };
	uint64_t free_at[SIZE] = { 0 }, now = 0;
	uint32_t sizes[SIZE] = { 0 };
	unsigned seed = 1;

	for (int round = 0; round < 20000; round++, now += EXTENT_GRACE / 50) {
		uint32_t size = 1 + rand_r(&seed) % 20, victim = rand_r(&seed) % SIZE;
		int start = extents_allot(&extents, size, now);

		assert_int_equal(start, first_fit(free_at, size, now));
		if (start >= 0)
			for (sizes[start] = size; size--;)
				free_at[start + size] = NEVER;
		if (sizes[victim])
			extents_free(&extents, victim, now);
		for (; sizes[victim]; sizes[victim]--)
			free_at[victim + sizes[victim] - 1] = now + EXTENT_GRACE;
	}
}

static void it_is_idle_only_after_the_grace_period(UNUSED void **state)
{
	CLEANUP(extents_release) struct extents extents = { .size = SIZE };

	assert_int_equal(extents_allot(&extents, SIZE, 0), 0);
	assert_false(extents_idle(&extents, DAY));
	extents_free(&extents, 0, DAY);
	assert_false(extents_idle(&extents, DAY + EXTENT_GRACE - 1));
	assert_true(extents_idle(&extents, DAY + EXTENT_GRACE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(runs_never_overlap_and_rest_before_they_are_reused),
		cmocka_unit_test(it_is_idle_only_after_the_grace_period),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
