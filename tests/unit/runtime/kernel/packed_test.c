#include <setjmp.h>
#include <stdarg.h>

#include "runtime/kernel/packed.h"

#include <cmocka.h>

#define START UINT64_C(0xffffffff81000000)

/* Returns where the last one ends. */
static uint64_t add_symbols(struct symtab *symtab, size_t count)
{
	uint64_t at = START;

	for (size_t i = 0; i < count; i++) {
		char name[32];
		struct symbol symbol = { at + (random() % 3 ? 0 : 5), 1 + random() % 20, name,
					 sprintf(name, "f%zu", i) };

		assert_int_equal(symtab_add(symtab, symbol), 0);
		at = symbol.start + symbol.size;
	}
	assert_int_equal(symtab_finish(symtab), 0);
	return at;
}

static void every_address_has_the_range_that_it_had_before_packing(UNUSED void **state)
{
	static const size_t counts[] = { 0, 1, 127, 128, 129, 255, 256, 257, 1500 };

	srandom(1);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		CLEANUP(symtab_release) struct symtab plain = { 0 };
		CLEANUP(symtab_release) struct symtab view = { 0 };
		CLEANUP(packed_symtab_release) struct packed_symtab packed = { 0 };
		uint64_t end = add_symbols(&plain, counts[i]);

		assert_int_equal(packed_symtab_fill(&packed, &plain), 0);
		for (uint64_t at = START - 2; at < end + 2; at++) {
			const struct symtab_range *range = symtab_find(&plain, at);

			assert_true(packed_symtab_view(&packed, at, &view));
			assert_string_equal(symtab_name_at(&view, at) ?: "",
					    symtab_name_at(&plain, at) ?: "");
			assert_true(!range || symtab_find(&view, at)->start == range->start);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_address_has_the_range_that_it_had_before_packing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
