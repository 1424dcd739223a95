#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/log.h"

#include <cmocka.h>

static char last_line[2048];
static int line_count;

static void remember(UNUSED enum log_level level, const char *line)
{
	snprintf(last_line, sizeof(last_line), "%s", line);
	line_count++;
}

static void start_listening(enum log_level level)
{
	log_configure(remember, level);
	line_count = 0;
}

static void an_error_is_one_clean_line_with_its_cause(UNUSED void **state)
{
	start_listening(LEVEL_INFO);
	assert_int_equal(log_error(-ENOENT, "cannot open %s: %m", "a\nb"), -ENOENT);
	assert_string_equal(last_line, "cannot open a?b: No such file or directory");
}

static void lines_beyond_the_level_are_dropped(UNUSED void **state)
{
	start_listening(LEVEL_WARNING);
	log_info("dropped");
	log_warning(0, "kept");
	assert_int_equal(line_count, 1);
}

static void a_flood_is_cut_and_counted_in_the_next_line(UNUSED void **state)
{
	struct log_limit limit = { 0 };

	start_listening(LEVEL_INFO);
	for (int i = 0; i < 100; i++)
		log_line(LEVEL_INFO, &limit, 0, "again");
	assert_int_equal(line_count, 10);
	limit.paid_until = 0;
	log_line(LEVEL_INFO, &limit, 0, "again");
	assert_string_equal(last_line, "again (and 90 more like it)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_error_is_one_clean_line_with_its_cause),
		cmocka_unit_test(lines_beyond_the_level_are_dropped),
		cmocka_unit_test(a_flood_is_cut_and_counted_in_the_next_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
