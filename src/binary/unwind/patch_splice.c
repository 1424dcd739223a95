/* The rows outside the range are copied as they are, so even a large table is patched quickly. */
#include <string.h>

#include "base/intern.h"
#include "binary/unwind/derive/derive.h"
#include "binary/unwind/patch.h"

struct new_row {
	uint64_t offset;
	uint32_t rule;
};

struct splice {
	struct table table;
	struct intern rules; /* the table's own, by their numbers, and then the patch's */
	ARRAY(struct new_row) rows;
};

static void splice_release(struct splice *splice)
{
	intern_release(&splice->rules);
	free(splice->rows.items);
}

static uint64_t page_of(const struct table_header *header, uint64_t offset)
{
	return (offset >> TABLE_PAGE_SHIFT) - header->first_page;
}

/* How many rows start before an offset. */
static uint32_t rows_before(struct table table, uint64_t offset)
{
	const struct table_header *header = table_header(table);
	const uint32_t *first_row = table.words + TABLE_PAGES(header);
	const uint32_t *rows = table.words + TABLE_ROWS(header);
	uint64_t page = MIN(page_of(header, offset), header->page_count);
	uint32_t row = first_row[page];

	while (page < header->page_count && row < first_row[page + 1] &&
	       ROW_OFFSET(rows[row]) < ROW_OFFSET(offset))
		row++;
	return row;
}

/* The offset at which a row starts, or the nearer bound if that lies outside the window. */
static uint64_t start_of_row(struct table table, uint32_t row, struct patch_range window)
{
	const struct table_header *header = table_header(table);
	const uint32_t *first_row = table.words + TABLE_PAGES(header);
	uint64_t base = (uint64_t)header->first_page << TABLE_PAGE_SHIFT;
	uint64_t page = page_of(header, MAX(window.start, base));

	if (row < first_row[page])
		return window.start;
	while (page < header->page_count && first_row[page + 1] <= row &&
	       page < page_of(header, window.end))
		page++;

	uint64_t start = base + (page << TABLE_PAGE_SHIFT);

	if (row < header->row_count)
		start += ROW_OFFSET(table.words[TABLE_ROWS(header) + row]);
	return MIN(start, window.end);
}

struct patch_range patch_range_at(struct table table, uint64_t offset)
{
	uint64_t start = offset - offset % DERIVE_WINDOW;
	struct patch_range window = { start, start + DERIVE_WINDOW };
	uint32_t next = rows_before(table, offset + 1);

	return (struct patch_range){ start_of_row(table, next - 1, window),
				     start_of_row(table, next, window) };
}

static int add_row(struct splice *splice, uint64_t offset, const struct rule *rule)
{
	int number = intern_add(&splice->rules, rule, sizeof(*rule));

	if (splice->rows.count && splice->rows.items[splice->rows.count - 1].offset == offset)
		splice->rows.count--;
	return number < 0 ? number : array_push(&splice->rows, (struct new_row){ offset, number });
}

/* Lists the rows from the range's start to its end, with the one that takes over there. */
static int list_rows(struct splice *splice, struct patch_range range, struct table patch)
{
	const struct rule *rules = (const void *)(splice->table.words + TABLE_RULES);
	struct rule none = { .kind = RULE_NONE }, after = table_find(splice->table, range.end);

	for (uint32_t i = 0; i < table_header(splice->table)->rule_count; i++) {
		int number = intern_add(&splice->rules, &rules[i], sizeof(*rules));

		if (number != (int)i)
			return number < 0 ? number : -EBADMSG;
	}

	int r = add_row(splice, range.start, &none);

	for (struct table_span span = { 0 };
	     r == 0 && patch.words && table_next_span(patch, &span);) {
		if (span.rule.kind == RULE_NONE)
			continue;
		if (!rule_is_derived(&span.rule) || span.start < range.start ||
		    span.end > range.end)
			return -EBADMSG;
		r = add_row(splice, span.start, &span.rule) ?: add_row(splice, span.end, &none);
	}
	return r ?: add_row(splice, range.end, &after);
}

static void write_rows(const struct splice *splice, uint32_t before, uint32_t after,
		       uint32_t *words)
{
	const struct table_header *old = table_header(splice->table), *header = (const void *)words;
	const uint32_t *old_rows = splice->table.words + TABLE_ROWS(old);
	const struct new_row *added = splice->rows.items;
	uint32_t *first_row = words + TABLE_PAGES(header), *rows = words + TABLE_ROWS(header);
	uint64_t page = page_of(header, added[0].offset);
	uint32_t count = before;

	memcpy(first_row, splice->table.words + TABLE_PAGES(old),
	       (old->page_count + 1) * sizeof(*first_row));
	memcpy(rows, old_rows, before * sizeof(*rows));
	for (size_t i = 0; i < splice->rows.count; i++) {
		while (page < page_of(header, added[i].offset))
			first_row[++page] = count;
		rows[count++] = ROW(added[i].offset, added[i].rule);
	}
	memcpy(rows + count, old_rows + after, (old->row_count - after) * sizeof(*rows));
	while (page < header->page_count)
		first_row[++page] += count - after;
}

int patch_splice(struct table table, struct patch_range range, struct table patch,
		 struct buffer *out)
{
	CLEANUP(splice_release) struct splice splice = { .table = table };
	struct table_header header = *table_header(table);

	if (range.start >= range.end || page_of(&header, range.start) >= header.page_count ||
	    page_of(&header, range.end) >= header.page_count)
		return -EBADMSG;

	int r = list_rows(&splice, range, patch);
	if (r < 0)
		return r;

	uint32_t before = rows_before(table, range.start),
		 after = rows_before(table, range.end + 1);

	header.rule_count = intern_count(&splice.rules);
	header.row_count += splice.rows.count - (after - before);

	uint64_t size = ROUND_UP(TABLE_WORDS(&header) * sizeof(uint32_t), 8);
	if (size > TABLE_MAX_BYTES || header.rule_count > TABLE_MAX_RULES)
		return -EFBIG;
	uint32_t *words = buffer_extend(out, size);
	if (!words)
		return -ENOMEM;

	words[size / sizeof(*words) - 1] = 0;
	memcpy(words, &header, sizeof(header));
	for (uint32_t i = 0; i < header.rule_count; i++)
		memcpy(words + TABLE_RULES + i * RULE_WORDS, intern_data(&splice.rules, i),
		       sizeof(struct rule));
	write_rows(&splice, before, after, words);
	return 0;
}
