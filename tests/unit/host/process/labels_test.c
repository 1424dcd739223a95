#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "host/process/labels.h"

#include <cmocka.h>

#define STEADY 1 /* a cgroup's id */

static struct labeller labeller;

static int set_up(UNUSED void **state)
{
	labeller = (struct labeller){ 0 };
	labeller_configure(&labeller, &(struct label_options){ 0 });
	snprintf(labeller.mount, sizeof(labeller.mount), "/nonexistent");
	return 0;
}

static int tear_down(UNUSED void **state)
{
	labeller_release(&labeller);
	return 0;
}

static void sample(uint64_t cgroup, uint64_t time)
{
	labeller_foresee(&labeller, &(struct sighting){ .time = time, .cgroup = cgroup });
}

static bool is_known(uint64_t cgroup)
{
	return hashmap_get(&labeller.by_id, &cgroup);
}

static void cgroups_that_come_and_go_do_not_pile_up(UNUSED void **state)
{
	sample(STEADY, 0);
	for (uint64_t second = 2; second <= 1000; second++) {
		sample(second, second * SECOND);
		assert_true(is_known(STEADY));
		if (second % 100 == 0)
			sample(STEADY, second * SECOND);
	}
	assert_int_equal(labeller.by_id.count, 1 + 5 * 60);
	assert_false(is_known(700));
	assert_true(is_known(701));
}

static void a_late_sample_does_not_age_its_cgroup(UNUSED void **state)
{
	sample(STEADY, 10 * MINUTE);
	sample(STEADY, MINUTE);
	sample(2, 11 * MINUTE);
	assert_true(is_known(STEADY));
}

static void a_burst_of_cgroups_is_bounded(UNUSED void **state)
{
	for (uint64_t cgroup = 1; cgroup <= 4097; cgroup++)
		sample(cgroup, SECOND);
	assert_int_equal(labeller.by_id.count, 4096);
	assert_false(is_known(1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(cgroups_that_come_and_go_do_not_pile_up, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_late_sample_does_not_age_its_cgroup, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_burst_of_cgroups_is_bounded, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
