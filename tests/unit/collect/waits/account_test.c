/* Stacks here have no frames, and are told apart by their pids. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "collect/waits/account.h"
#include "profile/waits.h"

#include <cmocka.h>

#define BARE 99

struct bench {
	struct timeline timeline;
	struct payer payer;
	struct account account;
	struct wait_stack *bare;
};

static void resolve(struct bench *bench, uint32_t pid)
{
	struct event event = { EVENT_SAMPLE, pid };

	payer_resolve(&bench->payer, (struct wait_key){ pid },
		      &(struct stack){ &event, .stop = STOP_ROOT }, 0);
}

static struct wait_stack *expect(struct bench *bench, uint32_t pid)
{
	return payer_expect(&bench->payer, (struct wait_key){ pid });
}

static int set_up(void **state)
{
	struct bench *bench = *state = calloc(1, sizeof(*bench));

	if (!bench || timeline_init(&bench->timeline) < 0)
		return -1;
	payer_init(&bench->payer, &bench->timeline);
	bench->bare = expect(bench, BARE);
	resolve(bench, BARE);
	return 0;
}

static int tear_down(void **state)
{
	CLEANUP(freep) struct bench *bench = *state;

	account_forget_stacks(&bench->account, &bench->payer);
	payer_unref(&bench->payer, bench->bare);
	payer_release(&bench->payer);
	timeline_release(&bench->timeline);
	return 0;
}

static struct wait_stack *bare_of(void *bench)
{
	return ((struct bench *)bench)->bare;
}

static void settle(struct bench *bench, uint64_t from, uint64_t to)
{
	account_settle(&bench->account, &(struct terms){ &bench->payer, from, to, 1,
							 .bare_stack = bare_of, .context = bench });
	payer_compact(&bench->payer);
}

/* With a chance of 0, it is only timed. Otherwise its stack is left pending. */
static void add_wait(struct bench *bench, uint32_t pid, uint64_t length, double chance)
{
	struct wait_stack *stack = chance > 0 ? expect(bench, pid) : NULL;

	bench->account.total[WAIT_BLOCKED] += length;
	if (stack)
		account_observe(&bench->account, &bench->payer, stack,
				(uint64_t[WAIT_STATES]){ length }, chance);
	payer_unref(&bench->payer, stack);
}

/* What the slice that holds a time has been given for a pid. */
static int64_t paid(struct bench *bench, uint32_t pid, uint64_t time)
{
	CLEANUP(profile_freep) struct profile *profile = NULL;
	int64_t sum = 0;

	assert_int_equal(profile_new_with_waits(MILLISECOND, &profile), 0);
	list_for_each(struct time_slice, slice, &bench->timeline.slices, link)
		if (slice->start <= time && time < slice->end)
			assert_int_equal(
				tally_pour(&slice->tally, 1, (struct kernel_parts){ 0 }, profile),
				0);
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (profile_label(profile, &sample, LABEL_PID)->number == pid)
			sum += profile_time_of(profile, &sample,
					       (struct time_choice){ TIME_OFF_CPU });
	}
	return sum;
}

static void any_chances_divide_an_exact_total_truly(void **state)
{
	static const uint64_t lengths[] = { 10, 300, 5000 };
	unsigned short seed[3] = { 1, 2, 3 };
	int64_t truth[ARRAY_SIZE(lengths)] = { 0 }, error = 0;
	struct bench *bench = *state;

	for (int i = 0; i < 60000; i++) {
		uint32_t pid = nrand48(seed) % 100 < 80 ? 0 : 1 + (nrand48(seed) % 10 == 0);
		double chance = i % 3 ? 0.05 : 0.5;

		add_wait(bench, pid, lengths[pid], erand48(seed) < chance ? chance : 0);
		resolve(bench, pid);
		truth[pid] += (int64_t)lengths[pid];
	}
	settle(bench, 0, 1);
	for (uint32_t pid = 0; pid < ARRAY_SIZE(truth); pid++) {
		assert_in_range(paid(bench, pid, 0), truth[pid] * 85 / 100, truth[pid] * 115 / 100);
		error += paid(bench, pid, 0) - truth[pid];
	}
	assert_int_equal(error, 0);
}

static void a_certain_wait_gets_its_own_length_and_none_of_the_rest(void **state)
{
	struct bench *bench = *state;

	add_wait(bench, 1, 500000, 1);
	add_wait(bench, 2, 50, 0.01);
	add_wait(bench, 2, 9950, 0);
	resolve(bench, 1);
	resolve(bench, 2);
	settle(bench, 0, 1);
	assert_in_range(paid(bench, 1, 0), 500000, 500002);
	assert_int_equal(paid(bench, 1, 0) + paid(bench, 2, 0), 510000);
}

static void time_is_spread_over_slices_and_owed_until_its_stack_comes(void **state)
{
	struct bench *bench = *state;

	assert_int_equal(timeline_cut(&bench->timeline, 25), 0);
	add_wait(bench, 1, 1000, 1);
	settle(bench, 0, 100);
	assert_true(payer_owes(&bench->payer, 100));
	resolve(bench, 1);
	payer_catch_up(&bench->payer, 0);
	assert_false(payer_owes(&bench->payer, NEVER));
	assert_int_equal(paid(bench, 1, 0), 250);
	assert_int_equal(paid(bench, 1, 25), 750);
}

static void time_whose_stack_never_comes_is_kept_without_one(void **state)
{
	struct bench *bench = *state;

	add_wait(bench, 1, 300, 0);
	settle(bench, 0, 100);
	add_wait(bench, 1, 1000, 1);
	settle(bench, 100, 200);
	payer_catch_up(&bench->payer, 200);
	assert_int_equal(paid(bench, BARE, 0), 1300);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(any_chances_divide_an_exact_total_truly),
		TEST(a_certain_wait_gets_its_own_length_and_none_of_the_rest),
		TEST(time_is_spread_over_slices_and_owed_until_its_stack_comes),
		TEST(time_whose_stack_never_comes_is_kept_without_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
