/* Any bytes, taken for code, give rows that are in order, in range and fit for a table. */
#include "binary/unwind/derive/derive.h"
#include "binary/unwind/rows.h"
#include "binary/unwind/table.h"
#include "fuzz.h"

#define ADDRESS 0x10000

struct copy {
	struct code_source source;
	struct reader bytes;
};

static struct reader read_copy(struct code_source *source, uint64_t address)
{
	struct reader bytes = CONTAINER_OF(source, struct copy, source)->bytes;

	reader_seek(&bytes, address - ADDRESS);
	return reader_slice(&bytes, reader_left(&bytes));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct copy copy = { { read_copy }, reader_of(data, size) };
	CLEANUP(buffer_release) struct buffer table = { 0 };
	CLEANUP(rows_release) struct rows rows;
	size_t lead = size % 8 == 7 ? size / 2 : 0;
	uint64_t at = ADDRESS + lead;
	derived_rows derived = { 0 };

	rows_init(&rows, &(struct layout){ 0 });
	REQUIRE(derive_rows(&copy.source, at, ADDRESS + size, lead, &derived) == 0);
	for (size_t i = 0; i < derived.count; at = derived.items[i++].end) {
		const struct derived_row *row = &derived.items[i];

		REQUIRE(at <= row->start && row->start < row->end && row->end <= ADDRESS + size);
		rows_paint_offsets(&rows, row->start, row->end, rows_number(&rows, &row->rule));
	}
	free(derived.items);
	rows_lay(&rows, ROWS_UNDER);
	REQUIRE(rows_encode(&rows, &table) == 0);
	REQUIRE(table_valid((struct table){ (const void *)table.data, table.size }));
	return 0;
}
