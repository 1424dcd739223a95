#include "binary/unwind/derive/derive.h"
#include "binary/unwind/instruction.h"
#include "binary/unwind/patch.h"
#include "binary/unwind/rows.h"

#define LEAD (4 * KIB)
#define BLOCK (4 * KIB)
#define KEPT_BLOCKS 64

/* One executable segment, by offsets in the file. */
struct file_code {
	struct code_source source;
	const struct binary *binary;
	const struct code_segment *segment;
	struct block {
		uint64_t start;
		size_t size;
	} blocks[KEPT_BLOCKS];
	uint8_t (*bytes)[BLOCK + MAX_INSTRUCTION]; /* of each */
};

static struct reader read_code(struct code_source *source, uint64_t offset)
{
	struct file_code *code = CONTAINER_OF(source, struct file_code, source);
	struct block *block = &code->blocks[offset / BLOCK % KEPT_BLOCKS];
	uint8_t *bytes = code->bytes[offset / BLOCK % KEPT_BLOCKS];
	uint64_t start = offset - offset % BLOCK;
	uint64_t end = code->segment->offset + code->segment->size;

	if (offset < code->segment->offset || offset >= end)
		return reader_of(NULL, 0);
	if (!block->size || block->start != start) {
		block->start = start;
		block->size = MIN(end - start, sizeof(*code->bytes));
		if (binary_copy(code->binary, start, block->size, bytes) < 0) {
			block->size = 0;
			return reader_of(NULL, 0);
		}
	}
	return reader_of(bytes + (offset - start), block->size - (offset - start));
}

int patch_derive(const struct binary *binary, struct patch_range range, struct buffer *out)
{
	struct file_code code = { { read_code },
				  binary,
				  layout_at_offset(&binary->layout, range.start) };
	CLEANUP(freep) void *bytes = code.bytes = malloc(KEPT_BLOCKS * sizeof(*code.bytes));
	CLEANUP(rows_release) struct rows rows;
	derived_rows derived = { 0 };

	rows_init(&rows, &binary->layout);
	if (!bytes)
		return -ENOMEM;
	if (!code.segment || range.end - range.start > DERIVE_WINDOW)
		return -ERANGE;

	/* A part that starts anywhere else follows code that has rules. */
	size_t lead =
		range.start % DERIVE_WINDOW ? 0 : MIN(LEAD, range.start - code.segment->offset);
	int r = derive_rows(&code.source, range.start, range.end, lead, &derived);

	for (size_t i = 0; i < derived.count; i++)
		rows_paint_offsets(&rows, derived.items[i].start, derived.items[i].end,
				   rows_number(&rows, &derived.items[i].rule));
	free(derived.items);
	rows_lay(&rows, ROWS_UNDER);
	return r < 0 ? r : rows_encode(&rows, out);
}
