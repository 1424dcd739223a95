#include <setjmp.h>
#include <stdarg.h>

#include "daemon/upload_queue.h"

#include <cmocka.h>

#define WINDOW (10 * SECOND)
#define START (20000 * DAY)

static void queue_release(struct upload_queue *queue)
{
	free(queue->windows.items);
}

static struct upload_queue queue_of(size_t windows)
{
	struct upload_queue queue = { 0 };

	upload_queue_configure(&queue, &(struct upload_options){ .max_age = HOUR }, WINDOW);
	for (size_t i = 0; i < windows; i++)
		upload_queue_add(&queue,
				 &(struct stored_file){ STORED_WINDOW, START + i * WINDOW, 100 });
	return queue;
}

/* Tries a batch of one request when it is due, and returns the wait that follows. */
static uint64_t try_once(struct upload_queue *queue, enum upload_verdict verdict,
			 uint64_t retry_after)
{
	struct upload_report report = { .requests = 1,
					.attempt_count = 1,
					.attempts = { { 0, 100, retry_after, verdict } } };
	uint64_t now = queue->next_try;
	struct upload_order order;

	assert_true(upload_queue_next(queue, START, &order));
	upload_queue_settle(queue, &report, now);
	return queue->next_try - now;
}

static void wait_doubles_from_a_second_to_a_minute_and_no_window_is_given_up(UNUSED void **state)
{
	CLEANUP(queue_release) struct upload_queue queue = queue_of(2);

	for (uint64_t i = 0, most = SECOND; i < 100; i++, most = MIN(2 * most, MINUTE)) {
		uint64_t wait = try_once(&queue, VERDICT_LATER, 0);

		assert_in_range(wait, most / 2, most);
	}
	assert_int_equal(try_once(&queue, VERDICT_ACCEPTED, 0), 0);
	assert_true(try_once(&queue, VERDICT_LATER, 0) <= SECOND);
	assert_int_equal(queue.stats.windows[UPLOAD_SENT], 1);
	assert_int_equal(queue.stats.retries, 101);
}

static void retry_after_is_obeyed_within_bounds_and_even_at_the_end(UNUSED void **state)
{
	CLEANUP(queue_release) struct upload_queue queue = queue_of(1);

	assert_int_equal(try_once(&queue, VERDICT_LATER, 90 * SECOND) / SECOND, 90);
	assert_int_equal(try_once(&queue, VERDICT_LATER, DAY) / MINUTE, 15);
	upload_queue_finish(&queue);
	assert_true(queue.next_try > 16 * MINUTE);
}

static void window_that_may_be_the_cause_gets_eight_tries(UNUSED void **state)
{
	CLEANUP(queue_release) struct upload_queue queue = queue_of(3);
	struct upload_order order;

	for (size_t i = 0; i < 8; i++) {
		assert_int_equal(queue.windows.count, 3);
		try_once(&queue, VERDICT_UNCLEAR, 0);
	}
	for (size_t i = 0; i < 8; i++) {
		assert_true(upload_queue_next(&queue, START, &order));
		upload_queue_fail(&queue, "it cannot be started", 0, 0);
		assert_int_equal(queue.windows.count, 2);
		upload_queue_fail(&queue, "it has died", -EPIPE, 0);
	}
	assert_int_equal(queue.stats.windows[UPLOAD_REFUSED], 1);
	assert_int_equal(queue.stats.windows[UPLOAD_UNREADABLE], 1);
	assert_int_equal(queue.windows.count, 1);
}

static void server_that_fails_every_window_costs_ever_fewer(UNUSED void **state)
{
	CLEANUP(queue_release) struct upload_queue queue = queue_of(20);

	for (size_t i = 0; i < 8 + 16 + 31; i++)
		try_once(&queue, VERDICT_UNCLEAR, 0);
	assert_int_equal(queue.stats.windows[UPLOAD_REFUSED], 2);
	try_once(&queue, VERDICT_ACCEPTED, 0);
	for (size_t i = 0; i < 8; i++)
		try_once(&queue, VERDICT_UNCLEAR, 0);
	assert_int_equal(queue.stats.windows[UPLOAD_REFUSED], 3);
}

static void deaths_between_replies_are_not_held_against_a_window(UNUSED void **state)
{
	CLEANUP(queue_release) struct upload_queue queue = queue_of(1);

	for (size_t i = 0; i < 20; i++) {
		try_once(&queue, VERDICT_LATER, 0);
		upload_queue_fail(&queue, "it has died", -EPIPE, 0);
	}
	assert_int_equal(queue.windows.count, 1);
}

static void windows_wait_until_they_are_too_old(UNUSED void **state)
{
	CLEANUP(queue_release) struct upload_queue queue = queue_of(3);
	struct upload_order order;

	assert_true(upload_queue_next(&queue, START + HOUR, &order));
	assert_int_equal(order.first, START);
	assert_true(upload_queue_next(&queue, START + HOUR + WINDOW + 1, &order));
	assert_int_equal(order.first, START + 2 * WINDOW);
	assert_int_equal(queue.stats.windows[UPLOAD_TOO_OLD], 2);
}

static void window_from_after_the_clock_was_set_back_counts_as_unsent(UNUSED void **state)
{
	CLEANUP(queue_release) struct upload_queue queue = queue_of(2);

	upload_queue_add(&queue, &(struct stored_file){ STORED_WINDOW, START - MINUTE, 100 });
	assert_int_equal(upload_queue_unsent_from(&queue), START - MINUTE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wait_doubles_from_a_second_to_a_minute_and_no_window_is_given_up),
		cmocka_unit_test(retry_after_is_obeyed_within_bounds_and_even_at_the_end),
		cmocka_unit_test(window_that_may_be_the_cause_gets_eight_tries),
		cmocka_unit_test(server_that_fails_every_window_costs_ever_fewer),
		cmocka_unit_test(deaths_between_replies_are_not_held_against_a_window),
		cmocka_unit_test(windows_wait_until_they_are_too_old),
		cmocka_unit_test(window_from_after_the_clock_was_set_back_counts_as_unsent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
