#include "binary/symbol/symtab.h"

#include <string.h>

#define MAX_SYMBOLS (8 * MIB)
#define MAX_NAME_BYTES (256 * MIB) /* what symtab_range.name can address */
#define MAX_NESTING 16

int symtab_add(struct symtab *symtab, struct symbol symbol)
{
	size_t length = MIN(symbol.name_length, SYMTAB_MAX_NAME);
	struct symtab_range range = {
		.start = symbol.start,
		.size = MIN(MIN(symbol.size, UINT32_MAX), UINT64_MAX - symbol.start),
		.name = symtab->names.size,
		.flags = symbol.flags,
	};

	if (symtab->ranges.count >= MAX_SYMBOLS || symtab->names.size + length >= MAX_NAME_BYTES)
		return -E2BIG;
	buffer_append(&symtab->names, symbol.name, length);
	buffer_append(&symtab->names, "", 1);
	return symtab->names.failed ? -ENOMEM : array_push(&symtab->ranges, range);
}

int symtab_add_all(struct symtab *symtab, const struct symtab *other)
{
	int error = 0;

	for (size_t i = 0; !error && i < other->ranges.count; i++) {
		const struct symtab_range *range = &other->ranges.items[i];
		const char *name = symtab_name(other, range);

		error = symtab_add(symtab, (struct symbol){ range->start, range->size, name,
							    strlen(name), range->flags });
	}
	return error == -E2BIG ? 0 : error;
}

static uint64_t range_end(const struct symtab_range *range)
{
	return range->start + range->size;
}

/* Lower is more public: `read` comes before `__read`, although it is the weak one. */
static unsigned obscurity(const char *name, unsigned flags)
{
	unsigned underscores = MIN(strspn(name, "_"), 7);

	return (flags & ~SYMBOL_WEAK) << 4 | underscores << 1 | (flags & SYMBOL_WEAK);
}

static size_t joined_length(const char *name)
{
	return strstr(name, SYMTAB_OR) ? strlen(name) : 0;
}

/* By start; then sized before unsized, outer before inner, and the best alias first. */
static int range_compare(const void *left, const void *right, void *symtab)
{
	const struct symtab_range *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if ((a->flags ^ b->flags) & SYMBOL_UNSIZED)
		return a->flags & SYMBOL_UNSIZED ? 1 : -1;
	if (a->size != b->size)
		return a->size > b->size ? -1 : 1;

	const char *a_name = symtab_name(symtab, a), *b_name = symtab_name(symtab, b);
	int order = (int)joined_length(b_name) - (int)joined_length(a_name);

	if (order == 0)
		order = (int)obscurity(a_name, a->flags) - (int)obscurity(b_name, b->flags);
	if (order == 0)
		order = (int)strlen(a_name) - (int)strlen(b_name);
	return order ? order : strcmp(a_name, b_name);
}

/* A sweep over sorted symbols, which cuts them into disjoint ranges. */
struct sweep {
	struct symtab *out;
	uint64_t position;		       /* everything below it is done */
	struct symtab_range open[MAX_NESTING]; /* the symbols begun, innermost last */
	size_t depth;
};

static int sweep_to(struct sweep *sweep, uint64_t limit)
{
	for (; sweep->depth > 0; sweep->depth--) {
		struct symtab_range piece = sweep->open[sweep->depth - 1];
		uint64_t end = range_end(&piece);

		if (MIN(end, limit) > sweep->position) {
			piece.start = sweep->position;
			piece.size = MIN(end, limit) - piece.start;
			sweep->position = range_end(&piece);
			if (array_push(&sweep->out->ranges, piece))
				return -ENOMEM;
		}
		if (end > limit && !(piece.flags & SYMBOL_UNSIZED))
			break;
	}
	sweep->position = limit;
	return 0;
}

/* Whether `range` adds nothing to the symbol that sorts before it. */
static bool range_is_alias(const struct symtab_range *range)
{
	const struct symtab_range *previous = range - 1;

	return range->start == previous->start &&
	       (range->size == previous->size || (range->flags & SYMBOL_UNSIZED));
}

/* Returns its offset. In many kernels each function follows its own preamble, __pfx_NAME. */
static size_t store_name(struct buffer *names, const char *name)
{
	size_t size = strlen(name) + 1;

	if (names->size < size || memcmp(names->data + names->size - size, name, size) != 0)
		buffer_append(names, name, size);
	return names->size - size;
}

static int symtab_flatten(const struct symtab *symtab, struct symtab *out)
{
	struct sweep sweep = { .out = out };

	for (size_t i = 0; i < symtab->ranges.count; i++) {
		struct symtab_range range = symtab->ranges.items[i];
		const char *name = symtab_name(symtab, &range);

		if (i > 0 && range_is_alias(&symtab->ranges.items[i]))
			continue;
		if (sweep_to(&sweep, range.start))
			return -ENOMEM;

		bool is_label = sweep.depth > 0 && (range.flags & SYMBOL_UNSIZED);

		if (is_label || !*name || sweep.depth == MAX_NESTING)
			continue;
		range.name = store_name(&out->names, name);
		sweep.open[sweep.depth++] = range;
	}
	return out->names.failed ? -ENOMEM : sweep_to(&sweep, UINT64_MAX);
}

int symtab_finish(struct symtab *symtab)
{
	CLEANUP(symtab_release) struct symtab flat = { 0 };

	if (symtab->ranges.count == 0)
		return 0;
	qsort_r(symtab->ranges.items, symtab->ranges.count, sizeof(struct symtab_range),
		range_compare, symtab);
	if (array_reserve(&flat.ranges, symtab->ranges.count) || symtab_flatten(symtab, &flat))
		return -ENOMEM;
	symtab_release(symtab);
	*symtab = flat;
	flat = (struct symtab){ 0 };
	return 0;
}

static int range_locate(const void *key, const void *item)
{
	const struct symtab_range *range = item;
	uint64_t address = *(const uint64_t *)key;

	return address < range->start ? -1 : address >= range_end(range);
}

const struct symtab_range *symtab_find(const struct symtab *symtab, uint64_t address)
{
	if (symtab->ranges.count == 0)
		return NULL;
	return bsearch(&address, symtab->ranges.items, symtab->ranges.count,
		       sizeof(struct symtab_range), range_locate);
}

const char *symtab_name_at(const struct symtab *symtab, uint64_t address)
{
	const struct symtab_range *range = symtab_find(symtab, address);

	return range ? symtab_name(symtab, range) : NULL;
}

uint64_t symtab_next_edge(const struct symtab *symtab, uint64_t address)
{
	const struct symtab_range *first = symtab->ranges.items;
	size_t left = symtab->ranges.count, passed = 0;

	for (size_t half; (half = left / 2, left);) {
		bool is_below = range_end(first + passed + half) <= address;

		passed += is_below ? half + 1 : 0;
		left = is_below ? left - half - 1 : half;
	}
	if (passed == symtab->ranges.count)
		return UINT64_MAX;
	return first[passed].start > address ? first[passed].start : range_end(first + passed);
}

size_t symtab_footprint(const struct symtab *symtab)
{
	return symtab->ranges.count * sizeof(struct symtab_range) + symtab->names.size;
}

void symtab_release(struct symtab *symtab)
{
	free(symtab->ranges.items);
	buffer_release(&symtab->names);
	*symtab = (struct symtab){ 0 };
}
