#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "query/when.h"

#include <cmocka.h>

#define MIDNIGHT (UINT64_C(1767312000) * SECOND) /* 2026-01-02 00:00 UTC */
#define NOW (MIDNIGHT + 2 * HOUR + 15 * MINUTE)	 /* 03:15 in the test's zone */

static int enter_zone(UNUSED void **state)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	tzset();
	return 0;
}

static uint64_t parsed(const char *text, uint64_t now, bool utc)
{
	uint64_t time = 0;

	assert_int_equal(when_parse(text, (struct calendar){ now, utc }, &time), 0);
	return time;
}

static void reads_every_spelling_of_one_time(UNUSED void **state)
{
	static const char *const spellings[] = {
		"2026-01-02T02:10:00Z",
		"2026-01-02t02:10z",
		"2026-01-02T03:10:00+01:00",
		"2026-01-01T20:40:00.000-0530",
		"2026-01-02 02:10:00 UTC",
		"2026-01-02 03:10",
		"03:10",
		"3:10:00",
		"02:10Z",
		"-5m",
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		assert_int_equal(parsed(spellings[i], NOW, false), NOW - 5 * MINUTE);
	assert_int_equal(parsed("2026-01-02", NOW, true), MIDNIGHT);
	assert_int_equal(parsed("2026-01-02T00:00:00.25Z", NOW, false), MIDNIGHT + SECOND / 4);
}

static void takes_a_time_of_day_as_the_latest_such(UNUSED void **state)
{
	assert_int_equal(parsed("03:15", NOW, false), NOW);
	assert_int_equal(parsed("03:16", NOW, false), NOW + MINUTE - DAY);
	assert_int_equal(parsed("03:10", NOW, true), MIDNIGHT + 3 * HOUR + 10 * MINUTE - DAY);
}

static void goes_back_by_the_calendar_when_the_clocks_have_changed(UNUSED void **state)
{
	uint64_t morning_after = parsed("2026-03-29T08:00:00+02:00", NOW, false);

	assert_int_equal(parsed("09:00", morning_after, false), morning_after - 22 * HOUR);
}

static void refuses_what_is_no_time(UNUSED void **state)
{
	static const char *const wrong[] = {
		"",	      "3",	     "15m",	   "-",		 "24:00",
		"03:1",	      "03:10x",	     "03:10+1",	   "2026-02-30", "2026-00-10",
		"2026-01-00", "2026-01-02T", "1969-01-01", "9999-01-01", "01/02/2026",
	};
	uint64_t time;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(when_parse(wrong[i], (struct calendar){ NOW }, &time), -EINVAL);
}

static void lets_a_range_end_later_today_but_not_run_backwards(UNUSED void **state)
{
	struct calendar calendar = { NOW };
	const char *culprit;
	struct range range;

	assert_int_equal(range_parse("03:10", "03:20", calendar, &range, &culprit), 0);
	assert_int_equal(range.to, NOW + 5 * MINUTE);
	assert_int_equal(range_parse("23:50", "00:10", calendar, &range, &culprit), 0);
	assert_int_equal(range.to - range.from, 20 * MINUTE);
	assert_int_equal(range_parse("03:10", "03:00", calendar, &range, &culprit), -ERANGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_every_spelling_of_one_time),
		cmocka_unit_test(takes_a_time_of_day_as_the_latest_such),
		cmocka_unit_test(goes_back_by_the_calendar_when_the_clocks_have_changed),
		cmocka_unit_test(refuses_what_is_no_time),
		cmocka_unit_test(lets_a_range_end_later_today_but_not_run_backwards),
	};

	return cmocka_run_group_tests(tests, enter_zone, NULL);
}
