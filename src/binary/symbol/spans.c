/* A merge sort, in which the later half hides what it covers of the earlier. */
#include "binary/symbol/spans.h"

/* Both are sorted and disjoint. `out` has room for all of `under` and twice `over`. */
static void merge(const span_array *under, const span_array *over, span_array *out)
{
	uint64_t position = 0; /* everything below it is done */
	size_t next = 0;

	for (size_t i = 0; i <= over->count; i++) {
		uint64_t limit = i < over->count ? over->items[i].start : UINT64_MAX;

		for (; next < under->count; next++) {
			struct span piece = under->items[next];

			piece.start = MAX(piece.start, position);
			piece.end = MIN(piece.end, limit);
			if (piece.start < piece.end)
				out->items[out->count++] = piece;
			if (under->items[next].end > limit)
				break;
		}
		if (i < over->count) {
			out->items[out->count++] = over->items[i];
			position = over->items[i].end;
		}
	}
}

static bool are_in_order(const struct span *spans, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (spans[i].start >= spans[i].end || (i > 0 && spans[i].start < spans[i - 1].end))
			return false;
	return true;
}

int spans_overlay(span_array *spans, const struct span *newer, size_t count)
{
	CLEANUP(spans_release) span_array sorted = { 0 };
	span_array over = { .items = (struct span *)newer, .count = count };
	span_array merged = { 0 };

	if (count == 0 || (count == 1 && newer->start >= newer->end))
		return 0;
	if (!are_in_order(newer, count)) {
		if (spans_overlay(&sorted, newer, count / 2) ||
		    spans_overlay(&sorted, newer + count / 2, count - count / 2))
			return -ENOMEM;
		over = sorted;
	}
	merged.capacity = spans->count + 2 * over.count + 1;
	merged.items = reallocarray(NULL, merged.capacity, sizeof(*merged.items));
	if (!merged.items)
		return -ENOMEM;
	merge(spans, &over, &merged);
	spans_release(spans);
	*spans = merged;
	return 0;
}

static int span_locate(const void *key, const void *item)
{
	const struct span *span = item;
	uint64_t address = *(const uint64_t *)key;

	return address < span->start ? -1 : address >= span->end;
}

const struct span *spans_find(const span_array *spans, uint64_t address)
{
	if (spans->count == 0)
		return NULL;
	return bsearch(&address, spans->items, spans->count, sizeof(struct span), span_locate);
}

uint64_t spans_next_edge(const span_array *spans, uint64_t address)
{
	size_t low = 0, high = spans->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (spans->items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == spans->count)
		return UINT64_MAX;
	return spans->items[low].start > address ? spans->items[low].start : spans->items[low].end;
}
