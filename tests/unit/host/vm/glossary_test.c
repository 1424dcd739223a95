#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "host/image/registry.h"
#include "host/vm/vms.h"

#include <cmocka.h>

static const struct glossary_key key = { 1, .language = LANGUAGE_V8 };

/* One function, or else a gap. */
static void answer(struct modules *modules, bool is_named)
{
	struct {
		uint32_t count, line, size, first_line;
		char texts[4];
	} bytes = { 1, 7, is_named ? 8 : 0, 5, "f\0a" };
	struct reader answers = reader_of(&bytes, sizeof(bytes));

	glossary_add(&modules->vms->glossary, modules, &key, &answers);
}

static bool is_named(struct modules *modules)
{
	struct glossary_entry entry;

	return glossary_find(&modules->vms->glossary, &key, &entry) &&
	       entry.places[0] != GLOSSARY_GAP;
}

static void grow_old(struct modules *modules)
{
	modules->files.now += 6 * MINUTE;
	vms_tick(modules->vms);
}

static void a_torn_answer_is_asked_for_again_and_a_good_one_outlasts_a_late_one(UNUSED void **state)
{
	struct modules *modules = NULL;
	sd_event *loop = NULL;

	assert_true(sd_event_new(&loop) >= 0);
	assert_int_equal(modules_new(loop, &(struct modules_config){ 0 }, &modules), 0);

	struct vm_reader *reader = vms_reader(modules->vms, 0);

	grow_old(modules);
	answer(modules, false);
	assert_true(glossary_is_current(&modules->vms->glossary, &key));
	assert_false(is_named(modules));

	grow_old(modules);
	assert_false(glossary_is_current(&modules->vms->glossary, &key));
	answer(modules, true);
	assert_true(is_named(modules));

	grow_old(modules);
	answer(modules, false);
	assert_true(is_named(modules));

	grow_old(modules);
	assert_false(is_named(modules));

	answer(modules, true);
	reader->users--; /* its last VM has ended */
	vms_tick(modules->vms);
	assert_true(is_named(modules));
	modules->files.now += 2 * MINUTE;
	vms_tick(modules->vms);
	assert_false(is_named(modules));
	modules_free(modules);
	sd_event_unref(loop);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_torn_answer_is_asked_for_again_and_a_good_one_outlasts_a_late_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
