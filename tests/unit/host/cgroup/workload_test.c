#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "host/cgroup/workload.h"

#include <cmocka.h>

static void assert_workload(const char *pod, const char *expected)
{
	char name[256];

	snprintf(name, sizeof(name), "%.*s", (int)workload_name_length(pod), pod);
	assert_string_equal(name, expected);
}

static void each_controllers_pod_gives_its_name(UNUSED void **state)
{
	assert_workload("coredns-5dd5756b68-x7k2p", "coredns");
	assert_workload("redis-7-64b8c9d7f-24567", "redis-7");
	assert_workload("kube-proxy-8zq4m", "kube-proxy");
	assert_workload("agent-db-8zq4m", "agent-db");
	assert_workload("agent-2-8zq4m", "agent-2");
	assert_workload("postgres-15-0", "postgres-15");
	assert_workload("kafka-112", "kafka");
	assert_workload("backup-29971230-w9xzt", "backup");
	assert_workload("backup-29971230-3-w9xzt", "backup");
}

static void a_name_that_was_not_generated_stays_whole(UNUSED void **state)
{
	static const char *const names[] = { "", "debug", "my-shell", "zq4mx", "7", "-7", "a-" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_workload(names[i], names[i]);
}

/* As the API server completes a `generateName`. */
static void assert_generated(const char *name, const char *generation)
{
	static const char letters[] = "bcdfghjklmnpqrstvwxz2456789";
	char pod[128] = "", expected[59];

	snprintf(pod, sizeof(pod), "%s-%s%s", name, generation, *generation ? "-" : "");
	memset(pod + 58, 0, sizeof(pod) - 58);
	for (int i = 0; i < 5; i++)
		pod[strlen(pod)] = letters[random() % 27];
	snprintf(expected, sizeof(expected), "%.58s", name);
	assert_workload(pod, expected);
}

static void every_generation_of_a_name_of_any_length_is_one_workload(UNUSED void **state)
{
	srandom(1);
	for (int i = 0; i < 6000; i++) {
		char name[64] = "my-", hash[24], minute[24];

		memset(name + 3, 'a', 1 + i % 60);
		snprintf(hash, sizeof(hash), "%ld", 100000 + (2 * random() >> i % 13));
		for (char *at = hash; *at; at++)
			*at = "bcdfghjklmnpqrstvwxz2456789"[*at % 27];
		snprintf(minute, sizeof(minute), "%ld", 29000000 + random() % 9000000);
		assert_generated(name, hash);
		assert_generated(name, minute);
		assert_generated(name, "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_controllers_pod_gives_its_name),
		cmocka_unit_test(a_name_that_was_not_generated_stays_whole),
		cmocka_unit_test(every_generation_of_a_name_of_any_length_is_one_workload),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
