#include "binary/symbol/symtab.h"
#include "support.h"

static void add(struct symtab *symtab, uint64_t start, uint64_t size, const char *name)
{
	assert_int_equal(symtab_add(symtab, (struct symbol){ start, size, name, strlen(name) }), 0);
}

static void the_symbol_that_starts_last_and_ends_first_wins(UNUSED void **state)
{
	unsigned seed = 1;

	for (int round = 0; round < 500; round++) {
		CLEANUP(symtab_release) struct symtab symtab = { 0 };
		unsigned start[12], size[12];
		char names[12][16];

		for (size_t i = 0; i < ARRAY_SIZE(start); i++) {
			start[i] = rand_r(&seed) % 60;
			size[i] = 1 + rand_r(&seed) % 30;
			snprintf(names[i], sizeof(names[i]), "%u+%u", start[i], size[i]);
			add(&symtab, start[i], size[i], names[i]);
		}
		assert_int_equal(symtab_finish(&symtab), 0);

		for (unsigned address = 0; address < 100; address++) {
			const char *found = symtab_name_at(&symtab, address);
			int best = -1;

			for (int i = 0; i < (int)ARRAY_SIZE(start); i++)
				if (address - start[i] < size[i] &&
				    (best < 0 || start[i] > start[best] ||
				     (start[i] == start[best] && size[i] < size[best])))
					best = i;
			assert_string_equal(found ? found : "", best < 0 ? "" : names[best]);
		}
	}
}

static void a_size_does_not_wrap_around(UNUSED void **state)
{
	CLEANUP(symtab_release) struct symtab symtab = { 0 };

	add(&symtab, UINT64_MAX - 8, 100, "last");
	assert_int_equal(symtab_finish(&symtab), 0);
	assert_string_equal(symtab_name_at(&symtab, UINT64_MAX - 1), "last");
	assert_null(symtab_name_at(&symtab, 5));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_symbol_that_starts_last_and_ends_first_wins),
		cmocka_unit_test(a_size_does_not_wrap_around),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
