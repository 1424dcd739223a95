#include "binary/unwind/rows.h"

#include <string.h>

#define RULE_BITS (32 - TABLE_PAGE_SHIFT)
#define MAX_OFFSET (UINT64_MAX >> RULE_BITS)
#define MAX_ROWS (TABLE_MAX_BYTES / sizeof(uint32_t))
#define GAP 0 /* the number of RULE_NONE */

static uint64_t offset_of(uint64_t row)
{
	return row >> RULE_BITS;
}

static uint32_t rule_of(uint64_t row)
{
	return row & (TABLE_MAX_RULES - 1);
}

static uint64_t last_row(const row_list *list)
{
	return list->count ? list->items[list->count - 1] : GAP;
}

/* Starts a rule at an offset, unless it is in force already. The caller has made room. */
static inline void start_rule(row_list *list, uint64_t offset, uint32_t rule)
{
	if (list->count && offset_of(last_row(list)) == offset)
		list->count--;
	if (rule_of(last_row(list)) != rule)
		list->items[list->count++] = offset << RULE_BITS | rule;
}

void rows_init(struct rows *rows, const struct layout *layout)
{
	static const struct rule none = { .kind = RULE_NONE };

	*rows = (struct rows){ .layout = layout };
	rows->error = intern_add(&rows->rules, &none, sizeof(none));
}

void rows_release(struct rows *rows)
{
	intern_release(&rows->rules);
	free(rows->laid.items);
	free(rows->layer.items);
}

/* A few rules make most rows, so a small cache spares most of the hashing. */
uint32_t rows_number(struct rows *rows, const struct rule *rule)
{
	uint32_t mix = rule->cfa_offset + 37U * rule->fp_offset + 131U * rule->bx_offset;
	uint32_t *recent = &rows->recent[mix / 8 % ARRAY_SIZE(rows->recent)];

	if (rows->error)
		return GAP;
	if (memcmp(intern_data(&rows->rules, *recent), rule, sizeof(*rule)) == 0)
		return *recent;

	int number = intern_add(&rows->rules, rule, sizeof(*rule));

	if (number >= 0 && number < (int)TABLE_MAX_RULES)
		return *recent = number;
	rows->error = number < 0 ? -ENOMEM : -EFBIG;
	return GAP;
}

static __attribute__((noinline)) bool grow_layer(struct rows *rows)
{
	rows->error = rows->layer.count > MAX_ROWS ? -EFBIG : array_reserve(&rows->layer, 2);
	return !rows->error;
}

void rows_paint_offsets(struct rows *rows, uint64_t start, uint64_t end, uint32_t number)
{
	row_list *layer = &rows->layer;

	start = MAX(start, offset_of(last_row(layer)));
	end = MIN(end, MAX_OFFSET);
	if (end <= start || number == GAP || rows->error)
		return;
	if ((layer->count > MAX_ROWS || layer->count + 2 > layer->capacity) && !grow_layer(rows))
		return;

	row_list grown = *layer; /* which no store of a row can change, so it stays in registers */

	start_rule(&grown, start, number);
	grown.items[grown.count] = end << RULE_BITS | GAP;
	layer->count = grown.count + 1;
	rows->layer_bytes += end - start;
}

void rows_paint(struct rows *rows, uint64_t start, uint64_t end, const struct rule *rule)
{
	const struct code_segment *code = layout_at_address(rows->layout, start);

	if (code && start < end)
		rows_paint_offsets(rows, code->offset + (start - code->address),
				   code->offset + MIN(end - code->address, code->size),
				   rows_number(rows, rule));
}

/* How many of these rows start before an offset. */
static size_t count_before(const uint64_t *items, size_t count, uint64_t offset)
{
	size_t low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;

		if (offset_of(items[middle]) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Where a merge has come to. */
struct merging {
	const uint64_t *old;
	uint64_t at;
	uint32_t old_rule;
	uint32_t new_rule;
};

/* Takes over so many old rows, with the new rule in their gaps. No branch depends on a row. */
static void fill_gaps(struct rows *rows, struct merging *merging, size_t count)
{
	struct merging now = *merging;
	uint64_t *out = rows->laid.items + rows->laid.count, filled = 0;
	uint32_t last = rule_of(last_row(&rows->laid));

	for (const uint64_t *end = now.old + count; now.old < end; now.old++) {
		uint64_t row = *now.old;

		filled += (offset_of(row) - now.at) * (now.old_rule == GAP);
		now.at = offset_of(row);
		now.old_rule = rule_of(row);
		*out = row += now.new_rule * (now.old_rule == GAP);
		out += rule_of(row) != last;
		last = rule_of(row);
	}
	rows->laid.count = out - rows->laid.items;
	rows->laid_bytes += filled;
	*merging = now;
}

/* In place: `laid` moves up to make room, so that writing never overtakes reading. */
static int merge(struct rows *rows, enum rows_order order)
{
	row_list *laid = &rows->laid;
	const uint64_t *added = rows->layer.items, *added_end = added + rows->layer.count;

	if (array_reserve(laid, rows->layer.count) < 0)
		return -ENOMEM;

	struct merging now = { memmove(laid->items + rows->layer.count, laid->items,
				       laid->count * sizeof(*laid->items)) };
	const uint64_t *old_end = now.old + laid->count;

	for (laid->count = 0; now.old < old_end || added < added_end;) {
		bool is_new = now.old == old_end || (added < added_end && *added < *now.old);
		uint64_t row = is_new ? *added++ : *now.old++;

		if (now.old_rule == GAP && now.new_rule != GAP)
			rows->laid_bytes += offset_of(row) - now.at;
		now.at = offset_of(row);
		*(is_new ? &now.new_rule : &now.old_rule) = rule_of(row);
		bool shows_new = order == ROWS_OVER ? now.new_rule != GAP : now.old_rule == GAP;
		start_rule(laid, now.at, shows_new ? now.new_rule : now.old_rule);
		if (is_new || (order == ROWS_OVER && now.new_rule != GAP))
			continue;

		/* Until the layer's next row, the old rules stand. */
		size_t run = count_before(now.old, old_end - now.old,
					  added < added_end ? offset_of(*added) : UINT64_MAX);

		if (now.new_rule != GAP) {
			fill_gaps(rows, &now, run);
			continue;
		}
		memmove(laid->items + laid->count, now.old, run * sizeof(*now.old));
		laid->count += run;
		now.old += run;
		now.old_rule = rule_of(last_row(laid));
	}
	return 0;
}

void rows_lay(struct rows *rows, enum rows_order order)
{
	if (rows->layer.count == 0 || rows->error)
		return;

	if (rows->laid.count == 0) {
		free(rows->laid.items);
		rows->laid = rows->layer;
		rows->laid_bytes = rows->layer_bytes;
	} else {
		rows->error = merge(rows, order);
		free(rows->layer.items);
	}
	rows->layer = (row_list){ 0 };
	rows->layer_bytes = 0;
}

bool rows_cover(const struct rows *rows, uint64_t address)
{
	const struct code_segment *code = layout_at_address(rows->layout, address);

	if (!code)
		return false;

	size_t count = count_before(rows->laid.items, rows->laid.count,
				    code->offset + (address - code->address) + 1);

	return count > 0 && rule_of(rows->laid.items[count - 1]) != GAP;
}

bool rows_have_gap(const struct rows *rows, uint64_t size)
{
	const uint64_t *row = rows->laid.items;
	size_t count = rows->laid.count;

	/* Such a gap holds a multiple of its size. */
	for (size_t next = 1; next < count;) {
		if (rule_of(row[next - 1]) == GAP &&
		    offset_of(row[next]) - offset_of(row[next - 1]) >= size)
			return true;
		next = count_before(row, count, ROUND_UP(offset_of(row[next]), size) + 1);
	}
	return false;
}

/* Numbers the rules anew, without those that other layers hid. Returns how many are left. */
static uint32_t renumber_rules(const row_list *list, uint32_t *numbers)
{
	uint32_t count = 1;

	for (size_t i = 0; i < list->count; i++) {
		uint32_t rule = rule_of(list->items[i]);

		if (rule != GAP && numbers[rule] == 0)
			numbers[rule] = count++;
	}
	return count;
}

static void encode_rows(const row_list *list, const uint32_t *numbers,
			const struct table_header *header, uint32_t *words)
{
	uint32_t *first_row = words + TABLE_PAGES(header);
	uint32_t *rows = words + TABLE_ROWS(header);
	uint32_t page = 0;
	uint64_t page_end = (header->first_page + 1ULL) << TABLE_PAGE_SHIFT;

	/* A first row that does not start its page follows a gap, which is all zeros already. */
	uint32_t count = header->row_count - list->count;

	for (size_t i = 0; i < list->count; i++) {
		uint64_t offset = offset_of(list->items[i]);

		for (; page_end <= offset; page_end += 1 << TABLE_PAGE_SHIFT)
			first_row[++page] = count;
		rows[count++] = ROW(offset, numbers[rule_of(list->items[i])]);
	}
	first_row[header->page_count] = count;
}

int rows_encode(const struct rows *rows, struct buffer *out)
{
	const row_list *list = &rows->laid;

	if (rows->error)
		return rows->error;

	CLEANUP(freep) uint32_t *numbers = calloc(intern_count(&rows->rules), sizeof(*numbers));
	if (!numbers)
		return -ENOMEM;

	struct table_header header = { .rule_count = renumber_rules(list, numbers) };
	if (list->count > 0) {
		uint64_t start = offset_of(list->items[0]);
		uint64_t end = offset_of(last_row(list));

		if (end - start > (uint64_t)MAX_ROWS << TABLE_PAGE_SHIFT)
			return -EFBIG;
		header.first_page = start >> TABLE_PAGE_SHIFT;
		header.page_count = (end >> TABLE_PAGE_SHIFT) - header.first_page + 1;
		header.row_count = list->count + (ROW_OFFSET(start) != 0);
	}

	uint64_t size = ROUND_UP(TABLE_WORDS(&header) * sizeof(uint32_t), 8);
	if (size > TABLE_MAX_BYTES)
		return -EFBIG;
	uint32_t *words = buffer_extend(out, size);
	if (!words)
		return -ENOMEM;

	memset(words, 0, (TABLE_ROWS(&header) + !!header.row_count) * sizeof(*words));
	words[size / sizeof(*words) - 1] = 0;
	memcpy(words, &header, sizeof(header));
	for (size_t rule = 0; rule < intern_count(&rows->rules); rule++)
		if (numbers[rule])
			memcpy(words + TABLE_RULES + numbers[rule] * RULE_WORDS,
			       intern_data(&rows->rules, rule), sizeof(struct rule));
	encode_rows(list, numbers, &header, words);
	return 0;
}
