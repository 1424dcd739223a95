#include <setjmp.h>
#include <stdarg.h>

#include <sys/stat.h>

#include "base/file.h"

#include <cmocka.h>

static char folder[32];

static void enter_new_folder(void)
{
	snprintf(folder, sizeof(folder), "/tmp/file_test.XXXXXX");
	assert_non_null(mkdtemp(folder));
	assert_int_equal(chdir(folder), 0);
}

/* Fails if anything else, such as a draft, was left in it. */
static void leave_folder(const char *only_file)
{
	assert_int_equal(unlink(only_file), 0);
	assert_int_equal(rmdir(folder), 0);
}

static void assert_holds(const char *path, const char *text)
{
	char line[16];

	assert_int_equal(file_read_line(path, line, sizeof(line)), 0);
	assert_string_equal(line, text);
}

static void write_draft(struct draft *draft, const char *path, const char *text)
{
	assert_int_equal(draft_open(draft, path, 0600), 0);
	fputs(text, draft->stream);
	fflush(draft->stream);
}

static void a_file_changes_only_when_its_draft_is_committed(UNUSED void **state)
{
	struct draft draft;

	enter_new_folder();
	write_draft(&draft, "file", "first\n");
	assert_int_equal(access("file", F_OK), -1);
	assert_int_equal(draft_commit(&draft), 0);
	write_draft(&draft, "file", "second\n");
	draft_discard(&draft);
	assert_int_equal(draft_check("file"), 0);
	assert_holds("file", "first");
	leave_folder("file");
}

static void a_link_is_written_through_and_not_replaced(UNUSED void **state)
{
	struct draft draft;

	enter_new_folder();
	assert_int_equal(symlink("target", "link"), 0);
	write_draft(&draft, "link", "text");
	assert_int_equal(draft_commit(&draft), 0);
	assert_holds("target", "text");
	assert_int_equal(unlink("link"), 0);
	leave_folder("target");
}

static void what_cannot_be_written_says_why(UNUSED void **state)
{
	struct draft draft;

	assert_int_equal(draft_check("/"), -EISDIR);
	assert_int_equal(draft_check("/no/such/folder"), -ENOENT);
	assert_int_equal(draft_check("/dev/null/file"), -ENOTDIR);
	assert_int_equal(draft_open(&draft, "/dev/full", 0600), 0);
	fputs("text", draft.stream);
	assert_int_equal(draft_commit(&draft), -ENOSPC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_changes_only_when_its_draft_is_committed),
		cmocka_unit_test(a_link_is_written_through_and_not_replaced),
		cmocka_unit_test(what_cannot_be_written_says_why),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
