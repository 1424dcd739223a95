#include <setjmp.h>
#include <stdarg.h>

#include <ftw.h>
#include <sys/stat.h>

#include "host/helper/budget.h"

#include <cmocka.h>

static char folder[] = "/tmp/pilotlight-test-XXXXXX";

static void put(const char *path, const char *text)
{
	CLEANUP(fclosep) FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
}

static uint64_t limit_for(const char *membership)
{
	put("membership", membership);
	return budget_of_cgroup("membership", ".");
}

static void the_lowest_limit_of_any_ancestor_holds(UNUSED void **state)
{
	assert_false(mkdir("pod", 0700) || mkdir("pod/a:b", 0700) || mkdir("memory", 0700));
	put("pod/a:b/memory.max", "max\n");
	assert_int_equal(limit_for("0::/pod/a:b\n"), UINT64_MAX);
	put("pod/memory.max", "5000\n");
	assert_int_equal(limit_for("0::/pod/a:b\n"), 5000);
	put("pod/a:b/memory.max", "4000\n");
	assert_int_equal(limit_for("0::/pod/a:b\n"), 4000);
	put("memory.max", "3000\n"); /* as in a cgroup namespace */
	assert_int_equal(limit_for("0::/\n"), 3000);
	put("memory/memory.limit_in_bytes", "2000\n"); /* as in a container on version 1 */
	assert_int_equal(limit_for("5:cpu:/x\n4:memory:/docker/abc\n0::/\n"), 2000);
	assert_int_equal(budget_of_cgroup("missing", "."), UINT64_MAX);
}

static void all_shares_together_leave_the_daemon_a_quarter(UNUSED void **state)
{
	for (uint64_t total = 256 * MIB; total < 64 * GIB; total += total / 7) {
		uint64_t sum = budget_share(total, "fetcher", false);

		for (int i = 0; i <= SIDE_LANES; i++)
			sum += budget_share(total, "names", i) + budget_share(total, "tables", i);
		assert_in_range(sum, total / 3, total - total / 4);
		for (int i = 0; i <= SIDE_LANES; i++)
			sum += budget_share(total, "lists", i);
		assert_in_range(sum, 0, MAX(total - total / 4, 200 * MIB)); /* the least shares */
	}
}

static int enter(UNUSED void **state)
{
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_one(const char *path, UNUSED const struct stat *status, UNUSED int type,
		      UNUSED struct FTW *place)
{
	return remove(path);
}

static int leave(UNUSED void **state)
{
	return nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_lowest_limit_of_any_ancestor_holds),
		cmocka_unit_test(all_shares_together_leave_the_daemon_a_quarter),
	};

	return cmocka_run_group_tests(tests, enter, leave);
}
