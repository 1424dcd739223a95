#include "runtime/perfmap/jit_names.h"

#include <string.h>

#define MAX_PENDING (16 * KIB)

static int compare_age(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->number, b->number);
}

static int compare_start(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static char *span_name(const struct jit_names *names, const struct span *span)
{
	return (char *)names->text.data + span->number;
}

/* Of spans in order of age, the oldest that can stay if a quarter of each limit is to be free. */
static size_t oldest_to_keep(const struct jit_names *names)
{
	const span_array *spans = &names->settled;
	size_t first = spans->count, text = 0;

	for (; first > 0 && spans->count - first < JIT_MAX_SPANS / 4 * 3; first--) {
		text += strlen(span_name(names, &spans->items[first - 1])) + 1;
		if (text > JIT_MAX_TEXT / 4 * 3)
			break;
	}
	return first;
}

/* Drops, in place, the text of names that newer ones have covered, and the oldest of the rest. */
static void compact(struct jit_names *names)
{
	span_array *spans = &names->settled;
	uint32_t previous = 0; /* the pieces of one span share its name */
	size_t kept = 0, size = 0;

	qsort(spans->items, spans->count, sizeof(struct span), compare_age);
	for (size_t i = oldest_to_keep(names); i < spans->count; i++) {
		struct span span = spans->items[i];

		if (kept > 0 && span.number == previous) {
			span.number = spans->items[kept - 1].number;
		} else {
			size_t length = strlen(span_name(names, &span)) + 1;

			memmove(names->text.data + size, span_name(names, &span), length);
			previous = span.number;
			span.number = size;
			size += length;
		}
		spans->items[kept++] = span;
	}
	spans->count = kept;
	names->text.size = size;
	qsort(spans->items, spans->count, sizeof(struct span), compare_start);
}

static bool is_full(const struct jit_names *names)
{
	return names->text.size > JIT_MAX_TEXT || names->settled.count > JIT_MAX_SPANS;
}

int jit_names_settle(struct jit_names *names)
{
	if (spans_overlay(&names->settled, names->pending.items, names->pending.count))
		return -ENOMEM;
	spans_release(&names->pending);
	if (is_full(names))
		compact(names);
	return 0;
}

int jit_names_add(struct jit_names *names, uint64_t start, uint64_t size, const char *name,
		  size_t length)
{
	struct span span = { .start = start, .end = start + size, .number = names->text.size };

	if (span.end <= start || length == 0)
		return 0;
	buffer_append(&names->text, name, MIN(length, JIT_MAX_NAME));
	buffer_append(&names->text, "", 1);
	if (names->text.failed || array_push(&names->pending, span))
		return -ENOMEM;
	return names->pending.count >= MAX_PENDING || is_full(names) ? jit_names_settle(names) : 0;
}

const char *jit_names_find(const struct jit_names *names, uint64_t address)
{
	const struct span *span;

	for (size_t i = names->pending.count; i-- > 0;) {
		span = &names->pending.items[i];
		if (address >= span->start && address < span->end)
			return span_name(names, span);
	}
	span = spans_find(&names->settled, address);
	return span ? span_name(names, span) : NULL;
}

size_t jit_names_footprint(const struct jit_names *names)
{
	return (names->settled.capacity + names->pending.capacity) * sizeof(struct span) +
	       names->text.capacity;
}

void jit_names_release(struct jit_names *names)
{
	spans_release(&names->settled);
	spans_release(&names->pending);
	buffer_release(&names->text);
}
