#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "daemon/governor.h"

#include <cmocka.h>

struct host {
	struct governor governor;
	uint64_t now;
	uint64_t cost;
};

/* Ten seconds go by, in which the full frequency would use so many CPUs. */
static unsigned window(struct host *host, double cpus)
{
	host->now += 10 * SECOND;
	host->cost += (uint64_t)(cpus * 10 * SECOND) >> host->governor.halvings;
	governor_review(&host->governor, host->now, host->cost);
	return host->governor.halvings;
}

static void start_up_and_one_burst_are_let_pass(UNUSED void **state)
{
	struct host host = { { 0.01, 19 } };

	assert_int_equal(window(&host, 1), 0);
	assert_int_equal(window(&host, 0.019), 0);
	assert_int_equal(window(&host, 0.001), 0);
	assert_int_equal(window(&host, 0.019), 0);
	assert_int_equal(window(&host, 0.019), 1);
}

static void it_settles_under_the_limit_and_comes_back(UNUSED void **state)
{
	struct host host = { { 0.01, 997 } };

	window(&host, 0);
	for (int i = 0; i < 20; i++)
		assert_int_equal(window(&host, 0.07), 3);
	for (int left = 2; left >= -2; left--)
		assert_int_equal(window(&host, 0.001), MAX(left, 0));
}

static void it_goes_no_lower_than_one_hertz(UNUSED void **state)
{
	struct host host = { { 0.01, 19 } };

	window(&host, 0);
	assert_int_equal(window(&host, 100), 4);
	assert_int_equal(window(&host, 100), 4);
}

static void without_a_limit_it_does_nothing(UNUSED void **state)
{
	struct host host = { { 0, 19 } };

	window(&host, 0);
	assert_int_equal(window(&host, 100), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(start_up_and_one_burst_are_let_pass),
		cmocka_unit_test(it_settles_under_the_limit_and_comes_back),
		cmocka_unit_test(it_goes_no_lower_than_one_hertz),
		cmocka_unit_test(without_a_limit_it_does_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
