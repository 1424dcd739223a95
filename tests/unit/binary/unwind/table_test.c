#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/unwind/rows.h"
#include "subject.h"

#define CODE_SIZE 20000

/* The second segment lies later in the file, but earlier in memory. */
static const struct layout layout = {
	.segment_count = 2,
	.segments = { { .offset = 0x3123, .address = 0x500000, .size = CODE_SIZE },
		      { .offset = 0x20000, .address = 0x400000, .size = CODE_SIZE } },
};

/* `model` holds each byte's cfa_offset, or 0 for a gap. */
static void paint_layer(struct rows *rows, int32_t model[2][CODE_SIZE], unsigned *seed)
{
	enum rows_order order = rand_r(seed) % 2 ? ROWS_OVER : ROWS_UNDER;
	int scale = 1 << rand_r(seed) % 14;

	for (int s = 0; s < 2; s++) {
		for (int end = 0, start; (start = end + rand_r(seed) % 2 * scale) < CODE_SIZE;) {
			struct rule rule = rule_at_depth(rand_r(seed) % 3 * 8);
			uint64_t base = layout.segments[s].address;

			end = start + 1 + rand_r(seed) % scale;
			rows_paint(rows, base + start, base + end, &rule);
			for (int i = start; i < MIN(end, CODE_SIZE); i++)
				if (order == ROWS_OVER || model[s][i] == 0)
					model[s][i] = rule.cfa_offset;
		}
	}
	rows_lay(rows, order);
}

static struct table random_table(unsigned seed, int32_t model[2][CODE_SIZE], struct buffer *bytes)
{
	CLEANUP(rows_release) struct rows rows;

	rows_init(&rows, &layout);
	memset(model, 0, 2 * sizeof(*model));
	for (unsigned layers = seed % 4; layers > 0; layers--)
		paint_layer(&rows, model, &seed);
	assert_int_equal(rows_encode(&rows, bytes), 0);
	return (struct table){ (const void *)bytes->data, bytes->size };
}

static int32_t model_at(int32_t model[2][CODE_SIZE], uint64_t offset)
{
	const struct code_segment *code = layout_at_offset(&layout, offset);

	return code ? model[code - layout.segments][offset - code->offset] : 0;
}

static void finds_what_a_plain_array_would(UNUSED void **state)
{
	static int32_t model[2][CODE_SIZE];

	for (unsigned seed = 0; seed < 16; seed++) {
		CLEANUP(buffer_release) struct buffer bytes = { 0 };
		struct table table = random_table(seed, model, &bytes);

		assert_true(table_valid(table));
		for (uint64_t offset = 0; offset < 0x27000; offset++)
			assert_int_equal(table_find(table, offset).cfa_offset,
					 model_at(model, offset));
	}
}

static void spans_tile_the_table_and_neighbours_differ(UNUSED void **state)
{
	static int32_t model[2][CODE_SIZE];

	for (unsigned seed = 0; seed < 16; seed++) {
		CLEANUP(buffer_release) struct buffer bytes = { 0 };
		struct table table = random_table(seed, model, &bytes);
		struct table_span last = { .end = 0x3000, .rule.cfa_offset = -1 };

		for (struct table_span span = { 0 }; table_next_span(table, &span); last = span) {
			assert_true(span.row == 1 || span.start == last.end);
			assert_int_not_equal(span.rule.cfa_offset, last.rule.cfa_offset);
			assert_int_equal(span.rule.cfa_offset, model_at(model, span.start));
			assert_int_equal(span.rule.cfa_offset, model_at(model, span.end - 1));
		}
		assert_int_equal(last.row, table_header(table)->row_count);
	}
}

static bool is_valid_with(struct table table, size_t word, uint32_t value)
{
	uint32_t *words = (uint32_t *)table.words;
	uint32_t kept = words[word];

	words[word] = value;
	bool is_valid = table_valid(table);
	words[word] = kept;
	return is_valid;
}

static void each_kind_of_damage_is_noticed(UNUSED void **state)
{
	SUBJECT subject = subject_open(FIXTURE("rules.bfd"));
	struct table table = subject.table;
	const struct table_header *header = table_header(table);
	size_t rows = TABLE_ROWS(header);

	assert_false(table_valid((struct table){ 0 }));
	assert_false(table_valid((struct table){ table.words, table.size - 8 }));
	assert_false(is_valid_with(table, 1, UINT32_MAX));
	assert_false(is_valid_with(table, TABLE_RULES, RULE_OUTERMOST));
	assert_false(is_valid_with(table, TABLE_RULES + RULE_WORDS, RULE_KINDS));
	assert_false(is_valid_with(table, TABLE_RULES + RULE_WORDS, RULE_STEP | R_CFA << 8));
	assert_false(is_valid_with(table, TABLE_PAGES(header) + 1, header->row_count + 1));
	assert_false(is_valid_with(table, rows, ROW(1, 0)));
	assert_false(is_valid_with(table, rows, ROW(0, header->rule_count)));
	assert_false(is_valid_with(table, rows + 2, table.words[rows + 1]));
}

static void any_bytes_can_be_searched(UNUSED void **state)
{
	unsigned seed = 1;

	for (int round = 0; round < 2000; round++) {
		size_t count = 2 * (1 + (size_t)rand_r(&seed) % 20);
		CLEANUP(freep) uint32_t *words = calloc(count, sizeof(*words));
		struct table table = { words, count * sizeof(*words) };

		for (size_t i = 0; i < count; i++)
			words[i] = rand_r(&seed) % 4 ? rand_r(&seed) % 3 : -rand_r(&seed);
		struct rule rule = table_find(table, rand_r(&seed) % 0x4000);
		assert_true(!table_valid(table) || rule.kind < RULE_KINDS);
	}
}

static void a_large_library_takes_little_more_than_a_word_a_row(UNUSED void **state)
{
	SUBJECT subject = subject_open(LIBRARY("libstdc++.so.6"));

	assert_true(subject.table.size <= 4.5 * table_header(subject.table)->row_count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_what_a_plain_array_would),
		cmocka_unit_test(spans_tile_the_table_and_neighbours_differ),
		cmocka_unit_test(each_kind_of_damage_is_noticed),
		cmocka_unit_test(any_bytes_can_be_searched),
		cmocka_unit_test(a_large_library_takes_little_more_than_a_word_a_row),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
