#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/comparison.h"

#include <cmocka.h>

#define FUNCTIONS 60
#define TRIALS 200

/*
 * A run of `seconds` on a host where function N has a chance of 1 / (4 * (N + 1)) at each tick, and
 * the first has `first_factor` times that.
 */
static struct profile *simulate(unsigned *seed, int frequency, int seconds, double first_factor)
{
	int64_t period = (int64_t)SECOND / frequency;
	struct profile *profile;

	assert_int_equal(profile_new_cpu(period, &profile), 0);
	profile_set_time(profile, DAY, seconds * SECOND);
	for (int function = 0; function < FUNCTIONS; function++) {
		double chance = (function ? 1 : first_factor) / 4 / (function + 1);
		int64_t count = 0;
		char name[16];

		for (int tick = 0; tick < frequency * seconds; tick++)
			count += rand_r(seed) < chance * RAND_MAX;
		snprintf(name, sizeof(name), "f%d", function);

		uint32_t location = profile_add_location(
			profile,
			&(struct profile_location){ .lines = &(struct profile_line){ name },
						    .line_count = 1 });

		assert_int_equal(profile_add_sample(profile, &location, 1, NULL, 0,
						    (int64_t[]){ count, count * period }),
				 0);
	}
	return profile;
}

/* Frees both. Returns whether the first row is flagged and, if `name` is given, is that one. */
static bool flags(struct profile *before, struct profile *after, enum normalization normalization,
		  const char *name)
{
	CLEANUP(comparison_release) struct comparison comparison = { 0 };

	assert_int_equal(comparison_build(&comparison, before, after, normalization,
					  &(struct breakdown_options){ BY_FUNCTION }),
			 0);
	profile_free(before);
	profile_free(after);

	const struct comparison_row *first = comparison.rows.items;

	return first->self.verdict && (!name || text_equal(first->subject->name, name));
}

/* The bound is 1%. The sides differ in frequency and in length. */
static void rarely_flags_anything_between_runs_that_differ_only_by_chance(UNUSED void **state)
{
	unsigned seed = 1;
	int alarms = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct profile *before = simulate(&seed, 19, 30, 1);

		alarms += flags(before, simulate(&seed, 99, 20, 1),
				trial % 2 ? NORMALIZE_TIME : NORMALIZE_TOTAL, NULL);
	}
	assert_in_range(alarms, 0, TRIALS / 50);
}

static void finds_a_fifth_more_in_a_function_with_2500_samples(UNUSED void **state)
{
	unsigned seed = 2;

	for (int trial = 0; trial < 20; trial++) {
		struct profile *before = simulate(&seed, 100, 100, 1);

		assert_true(flags(before, simulate(&seed, 100, 100, 1.2), NORMALIZE_TIME, "f0"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rarely_flags_anything_between_runs_that_differ_only_by_chance),
		cmocka_unit_test(finds_a_fifth_more_in_a_function_with_2500_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
