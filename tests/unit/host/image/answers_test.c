#include <setjmp.h>
#include <stdarg.h>

#include "host/image/answers.h"

#include <cmocka.h>

static void answer_all(struct names *names)
{
	for (size_t i = 0; i < names->queue.count; i++) {
		uint32_t number = names->queue.items[i];
		uint64_t place = *(const uint64_t *)intern_data(&names->places, number);
		struct symbol_answer answer = { place + 1000, .count = 2,
						.lines = { { "inner", "_Z5inner", "a.c", place },
							   { "outer" } } };

		names_store(names, &names->answers.items[number], &answer);
		names->answers.items[number].queued = false;
	}
	names->queue.count = 0;
}

static bool is_named(const struct names *names, uint64_t place)
{
	struct symbol_answer answer;

	if (!names_find(names, place, &answer))
		return false;
	assert_int_equal(answer.address, place + 1000);
	assert_int_equal(answer.count, 2);
	assert_int_equal(answer.lines[0].line, place);
	assert_string_equal(answer.lines[0].system_name, "_Z5inner");
	assert_string_equal(answer.lines[1].name, "outer");
	return true;
}

static void a_place_is_forgotten_after_a_whole_age_without_use(UNUSED void **state)
{
	struct hashmap all = HASHMAP_OF(struct names, key);
	struct names *names = names_get(&all, &(struct digest){ 0 }, true, NULL, "");

	names_entry(names, 1);
	names_entry(names, 2);
	answer_all(names);
	names_entry(names, 3);
	names_age(names);
	assert_true(is_named(names, 1) && is_named(names, 2));

	assert_int_equal(names_entry(names, 2)->kind, NAME_LASTING);
	names_age(names);
	assert_false(is_named(names, 1));
	assert_true(is_named(names, 2));

	assert_int_equal(names->queue.count, 1);
	answer_all(names);
	assert_true(is_named(names, 3));
	names_unref(names);
	hashmap_clear(&all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_place_is_forgotten_after_a_whole_age_without_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
