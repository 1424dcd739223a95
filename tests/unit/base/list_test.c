#include <setjmp.h>
#include <stdarg.h>

#include "base/list.h"

#include <cmocka.h>

struct item {
	int digit;
	struct list link;
};

static int digits_of(struct list *head)
{
	int number = 0;

	list_for_each(struct item, item, head, link)
		number = 10 * number + item->digit;
	return number;
}

static void appending_a_linked_item_moves_it_to_the_end(UNUSED void **state)
{
	struct item items[] = { { 1 }, { 2 }, { 3 } };
	struct list head;

	list_init(&head);
	assert_null(list_first(&head, struct item, link));
	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		list_append(&head, &items[i].link);
	assert_int_equal(digits_of(&head), 123);
	list_append(&head, &items[0].link);
	assert_int_equal(digits_of(&head), 231);
}

static void a_visit_may_remove_its_item(UNUSED void **state)
{
	struct item items[] = { { 1 }, { 2 }, { 3 } };
	struct list head;

	list_init(&head);
	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		list_append(&head, &items[i].link);
	list_for_each(struct item, item, &head, link)
		if (item->digit != 2)
			list_remove(&item->link);
	assert_false(list_linked(&items[0].link));
	list_remove(&items[0].link);
	assert_int_equal(digits_of(&head), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(appending_a_linked_item_moves_it_to_the_end),
		cmocka_unit_test(a_visit_may_remove_its_item),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
