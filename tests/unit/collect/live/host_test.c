#include <setjmp.h>
#include <stdarg.h>

#include "collect/live/host.h"

#include <cmocka.h>

static void kernels_with_the_user_read_lock_up_are_known_by_release(UNUSED void **state)
{
	const char *const bad[] = { "5.19",   "5.19.17-arch1",	  "6.0.0-rc1",
				    "6.1.35", "6.2.0-39-generic", "6.3.9" };
	const char *const good[] = { "5.10.0",	 "5.15.0-91-generic",
				     "5.18.19",	 "6.1.36",
				     "6.1.100+", "6.3.10",
				     "6.4.0",	 "6.19.1",
				     "7.0",	 "" };

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_true(kernel_locks_up(bad[i], "#1 SMP"));
	for (size_t i = 0; i < ARRAY_SIZE(good); i++)
		assert_false(kernel_locks_up(good[i], "#1 SMP"));
}

static void debian_gives_its_patch_level_in_the_version(UNUSED void **state)
{
	assert_true(kernel_locks_up("6.1.0-9-amd64",
				    "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
	assert_false(kernel_locks_up("6.1.0-10-amd64",
				     "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-2 (2023-07-27)"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_with_the_user_read_lock_up_are_known_by_release),
		cmocka_unit_test(debian_gives_its_patch_level_in_the_version),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
