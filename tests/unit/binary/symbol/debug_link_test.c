#include "support.h"

static int note_path(const char *path, void *paths)
{
	buffer_append(paths, path, strlen(path));
	buffer_append(paths, " ", 1);
	return 0;
}

static void check_paths(const struct debug_link *link, const char *directory, const char *expected)
{
	CLEANUP(buffer_release) struct buffer paths = { 0 };

	assert_int_equal(debug_link_search(link, "/opt/bin/app", directory, note_path, &paths), 0);
	buffer_append_string(&paths, "");
	assert_string_equal((const char *)paths.data, expected);
}

static void a_separate_file_is_sought_by_build_id_and_then_by_name(UNUSED void **state)
{
	check_paths(&(struct debug_link){ DEBUG_LINK_SEPARATE, 0, "abcdef", "app.dbg" }, "/d",
		    "/d/.build-id/ab/cdef.debug /opt/bin/app.dbg /opt/bin/.debug/app.dbg "
		    "/d/opt/bin/app.dbg /d/app.dbg ");
}

static void a_shared_file_is_sought_beside_its_user_or_under_the_directory(UNUSED void **state)
{
	check_paths(&(struct debug_link){ DEBUG_LINK_SHARED, 0, "abcd", "../.dwz/x" }, "/d",
		    "/d/.build-id/ab/cd.debug /opt/bin/../.dwz/x ");
	check_paths(&(struct debug_link){ DEBUG_LINK_SHARED, 0, "abcd", "/usr/lib/debug/.dwz/x" },
		    "/d", "/d/.build-id/ab/cd.debug /usr/lib/debug/.dwz/x /d/.dwz/x ");
}

static void a_malformed_link_leads_nowhere(UNUSED void **state)
{
	struct debug_link endless = { .kind = DEBUG_LINK_SEPARATE };

	memset(endless.name, 'a', sizeof(endless.name));
	check_paths(&endless, "/d", "");
	check_paths(&(struct debug_link){ DEBUG_LINK_SEPARATE, 0, "../x", "" }, "/d", "");
	check_paths(&(struct debug_link){ DEBUG_LINK_SEPARATE, 0, "", "../x" }, "/d", "");
}

static int take_first(UNUSED const char *path, void *count)
{
	return ++*(int *)count;
}

static void the_search_ends_at_the_first_find(UNUSED void **state)
{
	struct debug_link link = { DEBUG_LINK_SEPARATE, 0, "abcdef", "app.dbg" };
	int count = 0;

	assert_int_equal(debug_link_search(&link, "/app", "/d", take_first, &count), 1);
	assert_int_equal(count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_separate_file_is_sought_by_build_id_and_then_by_name),
		cmocka_unit_test(a_shared_file_is_sought_beside_its_user_or_under_the_directory),
		cmocka_unit_test(a_malformed_link_leads_nowhere),
		cmocka_unit_test(the_search_ends_at_the_first_find),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
