#include "binary/symbol/part.h"
#include "support.h"

static void find(void *symbols, uint64_t place, struct symbol_answer *ret)
{
	symbols_find(symbols, place, ret);
}

static void assert_same_text(const char *a, const char *b)
{
	assert_string_equal(a ?: "", b ?: "");
}

/* Parts skip from one change of answer to the next, and must miss none. */
static void check_part(struct symbols *symbols, uint64_t start, uint32_t size)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	struct symbol_answer direct, indexed;
	struct part part;
	uint32_t done;

	assert_int_equal(part_compile(find, symbols, start, size, &bytes, &done), 0);
	assert_int_equal(done, size);

	struct reader reader = reader_of(bytes.data, bytes.size);

	assert_true(part_read(&reader, &part));
	for (uint64_t place = start; place < start + size; place++) {
		symbols_find(symbols, place, &direct);
		part_find(&part, place, &indexed);
		assert_int_equal(indexed.count, direct.count);
		for (size_t i = 0; i < direct.count; i++) {
			assert_same_text(indexed.lines[i].name, direct.lines[i].name);
			assert_same_text(indexed.lines[i].system_name, direct.lines[i].system_name);
			assert_same_text(indexed.lines[i].file, direct.lines[i].file);
			assert_int_equal(indexed.lines[i].line, direct.lines[i].line);
		}
	}
}

static void parts_answer_as_the_parser_does_at_every_byte(UNUSED void **state)
{
	static const char *const files[] = { FIXTURE("full"), FIXTURE("full.stripped"),
					     FIXTURE("mini"), "/proc/self/exe", "/usr/bin/gofmt" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		CLEANUP(symbols_freep) struct symbols *symbols = symbols_of(files[i]);
		const struct code_segment *code = symbols_layout(symbols)->segments;

		check_part(symbols, 0, FIXTURE_CODE_END);
		for (uint64_t step = 1; step <= 4; step++)
			check_part(symbols, code->offset + code->size * step / 4 - 100, 4096);
	}
}

static void a_part_that_is_cut_short_is_refused(UNUSED void **state)
{
	CLEANUP(symbols_freep) struct symbols *symbols = symbols_of(FIXTURE("full"));
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	struct part part;

	assert_int_equal(part_compile(find, symbols, 0, FIXTURE_CODE_END, &bytes, &(uint32_t){ 0 }),
			 0);
	for (size_t size = 0; size < bytes.size; size++)
		assert_false(part_read(&(struct reader){ bytes.data, size }, &part));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parts_answer_as_the_parser_does_at_every_byte),
		cmocka_unit_test(a_part_that_is_cut_short_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
