/* Expiry and retries, by a clock that the test moves. The helpers are mocks. */
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "host/image/registry.h"
#include "host/image/unwinding.h"

#include <cmocka.h>

/* These take the place of helper.c's. Only the last request is kept. */
static struct {
	reply_handler *handler;
	void *context;
} asked;

int helper_new(UNUSED sd_event *loop, UNUSED const char *executable, UNUSED const struct role *role,
	       UNUSED struct quarantine *quarantine, UNUSED struct helper **ret)
{
	return 0;
}

int helper_ask_on(UNUSED struct helper *helper, UNUSED uint64_t device,
		  UNUSED enum request_type type, struct buffer *body, UNUSED int envelope,
		  reply_handler *handler, void *context)
{
	buffer_release(body);
	asked.handler = handler;
	asked.context = context;
	return 0;
}

void helper_close(UNUSED struct helper *helper)
{
}

uint64_t helper_cpu_time(UNUSED struct helper *helper)
{
	return 0;
}

void helper_free(UNUSED struct helper *helper)
{
}

static void fail_requests(int error)
{
	assert_non_null(asked.handler);
	while (asked.handler)
		TAKE(asked.handler)(asked.context, &(struct message){ .code = error, .fd = -1 });
}

static struct module *held_module(void **state)
{
	struct module *module =
		modules_get(*state, &(struct file_identity){ 1, 1 }, "/a", &(struct file_id){ 0 });

	module_hold(module, memfd_create("envelope", 0));
	return module;
}

static enum stop rule_at_time(struct module *module, uint64_t now)
{
	struct rule rule;

	modules_tick(module->registry, now);
	return module_rule(module, 0, &rule);
}

static void files_are_let_go_and_then_modules_forgotten(void **state)
{
	struct modules *modules = *state;
	size_t before = modules->by_key.count;
	uint64_t start = clock_now();

	module_unref(held_module(state));
	modules_tick(modules, start + 3 * SECOND);
	assert_int_equal(modules->files.held_count, 1);
	modules_tick(modules, start + 50 * SECOND);
	assert_int_equal(modules->files.held_count, 0);
	assert_int_equal(modules->by_key.count, before + 1);
	modules_tick(modules, clock_now() + MINUTE);
	assert_int_equal(modules->by_key.count, before);
}

static void failures_that_are_not_the_files_are_tried_again_ever_later(void **state)
{
	static const int errors[] = { -EMFILE, -EAGAIN, -EPIPE, -ENOMEM, -EIO };
	struct module *module = module_borrow(held_module(state));
	uint64_t now = clock_now();

	for (size_t i = 0; i < ARRAY_SIZE(errors); now += SECOND << i++) {
		assert_int_equal(rule_at_time(module, now), STOP_TABLE_PENDING);
		fail_requests(errors[i]);
		assert_int_equal(rule_at_time(module, now + (SECOND << i) - 1), STOP_FILE_DELAYED);
	}
	assert_int_equal(rule_at_time(module, now), STOP_TABLE_PENDING);
	fail_requests(-ENOEXEC);
	assert_int_equal(rule_at_time(module, now + 1000 * DAY), STOP_NO_TABLE);
	module_unref(module);
}

static void a_file_that_is_denied_is_not_called_gone(void **state)
{
	struct module *module = held_module(state);
	uint64_t now = clock_now() + HOUR;

	assert_int_equal(rule_at_time(module, now), STOP_TABLE_PENDING);
	fail_requests(-EACCES);
	assert_int_equal(rule_at_time(module, now), STOP_FILE_DENIED);
	assert_int_equal(rule_at_time(module, now + MINUTE), STOP_TABLE_PENDING);
	fail_requests(-ENOENT);
	assert_int_equal(rule_at_time(module, now + MINUTE), STOP_FILE_GONE);
	module_unref(module);
}

static int set_up(void **state)
{
	struct modules *modules = NULL;
	int r = modules_new(NULL, &(struct modules_config){ 0 }, &modules);

	*state = modules;
	return r;
}

static int tear_down(void **state)
{
	modules_free(*state);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(files_are_let_go_and_then_modules_forgotten),
		TEST(failures_that_are_not_the_files_are_tried_again_ever_later),
		TEST(a_file_that_is_denied_is_not_called_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
