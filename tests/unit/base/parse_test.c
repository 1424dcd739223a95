#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/parse.h"

#include <cmocka.h>

struct example {
	const char *text;
	int error;
	uint64_t value;
};

static void check(int (*parse)(const char *, uint64_t *), const struct example *examples)
{
	for (; examples->text; examples++) {
		uint64_t value = 0;
		int r = parse(examples->text, &value);

		if (r != examples->error || value != examples->value)
			fail_msg("'%s' gave %d and %lu", examples->text, r, value);
	}
}

static void durations_are_read_as_people_write_them(UNUSED void **state)
{
	check(parse_duration, (const struct example[]){ { "500ms", 0, 500 * MILLISECOND },
							{ "30", 0, 30 * SECOND },
							{ "0.25", 0, 250 * MILLISECOND },
							{ "15m", 0, 15 * MINUTE },
							{ "15min", 0, 15 * MINUTE },
							{ "1h30m", 0, 90 * MINUTE },
							{ "1h 30min", 0, 90 * MINUTE },
							{ "7d", 0, 7 * DAY },
							{ "1.5 S", 0, 1500 * MILLISECOND },
							{ 0 } });
}

static void an_unclear_or_huge_duration_is_refused(UNUSED void **state)
{
	check(parse_duration, (const struct example[]){ { "", -EINVAL },
							{ "s", -EINVAL },
							{ "-1s", -EINVAL },
							{ "1h30", -EINVAL },
							{ "1 2", -EINVAL },
							{ "1.", -EINVAL },
							{ "1,5s", -EINVAL },
							{ "10x", -EINVAL },
							{ "999999999d", -ERANGE },
							{ "99999999999999999999", -ERANGE },
							{ 0 } });
}

static void sizes_are_powers_of_1024(UNUSED void **state)
{
	check(parse_size, (const struct example[]){ { "0", 0, 0 },
						    { "4096", 0, 4096 },
						    { "64K", 0, 64 * KIB },
						    { "64MiB", 0, 64 * MIB },
						    { "1.5g", 0, 1536 * MIB },
						    { "1G1M", -EINVAL },
						    { "12Q", -EINVAL },
						    { "99999999999T", -ERANGE },
						    { 0 } });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_read_as_people_write_them),
		cmocka_unit_test(an_unclear_or_huge_duration_is_refused),
		cmocka_unit_test(sizes_are_powers_of_1024),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
