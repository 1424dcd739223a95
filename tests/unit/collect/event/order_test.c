#include <setjmp.h>
#include <stdarg.h>

#include "collect/event/order.h"

#include <cmocka.h>

static void events_come_out_by_time_and_then_by_arrival(UNUSED void **state)
{
	CLEANUP(event_order_release) struct event_order order = { 0 };
	uint64_t last_time = 0;
	uint32_t pushed = 0, popped = 0, last_pid = 0;
	unsigned seed = 1;

	for (uint64_t now = 0; now < 3000; now++) {
		struct event *event;

		for (int i = now < 2000 ? rand_r(&seed) % 4 : 0; i > 0; i--) {
			event = event_new(EVENT_EXIT, now + rand_r(&seed) % 50, 0);
			event->pid = ++pushed;
			assert_int_equal(event_order_push(&order, event), 0);
		}
		for (; (event = event_order_pop(&order, now)); popped++) {
			assert_int_equal(event->time, now - 1);
			assert_true(event->time > last_time || event->pid > last_pid);
			last_time = event->time;
			last_pid = event->pid;
			event_free(event);
		}
	}
	assert_int_equal(popped, pushed);
	assert_int_equal(order.bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_come_out_by_time_and_then_by_arrival),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
