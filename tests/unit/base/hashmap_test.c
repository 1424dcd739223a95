#include <setjmp.h>
#include <stdarg.h>

#include "base/hashmap.h"

#include <cmocka.h>

struct item {
	bool present;
	uint64_t key;
};

static void finds_what_a_plain_array_would(UNUSED void **state)
{
	CLEANUP(hashmap_clear) struct hashmap map = HASHMAP_OF(struct item, key);
	struct item items[500] = { 0 };
	unsigned seed = 1;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		items[i].key = i;
	for (int round = 0; round < 5000; round++) {
		struct item *item = &items[rand_r(&seed) % ARRAY_SIZE(items)];

		if (item->present)
			hashmap_remove(&map, item);
		else
			assert_int_equal(hashmap_put(&map, item), 0);
		item->present = !item->present;
		count += item->present ? 1 : -1;

		assert_int_equal(map.count, count);
		for (uint64_t key = 0; key < ARRAY_SIZE(items); key++)
			assert_ptr_equal(hashmap_get(&map, &key),
					 items[key].present ? &items[key] : NULL);
	}
	hashmap_for_each(struct item, item, &map)
		count -= item->present;
	assert_int_equal(count, 0);
}

static void removing_a_replaced_object_keeps_its_successor(UNUSED void **state)
{
	CLEANUP(hashmap_clear) struct hashmap map = HASHMAP_OF(struct item, key);
	struct item old = { .key = 7 };
	struct item new = { .key = 7 };

	assert_int_equal(hashmap_put(&map, &old), 0);
	assert_int_equal(hashmap_put(&map, &new), 0);
	hashmap_remove(&map, &old);
	assert_int_equal(map.count, 1);
	assert_ptr_equal(hashmap_get(&map, &old.key), &new);
}

static void a_cleared_map_is_empty_and_usable(UNUSED void **state)
{
	CLEANUP(hashmap_clear) struct hashmap map = HASHMAP_OF(struct item, key);
	struct item item = { .key = 7 };

	assert_int_equal(hashmap_put(&map, &item), 0);
	hashmap_clear(&map);
	assert_null(hashmap_get(&map, &item.key));
	hashmap_remove(&map, &item);
	assert_int_equal(hashmap_put(&map, &item), 0);
	assert_ptr_equal(hashmap_get(&map, &item.key), &item);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_what_a_plain_array_would),
		cmocka_unit_test(removing_a_replaced_object_keeps_its_successor),
		cmocka_unit_test(a_cleared_map_is_empty_and_usable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
