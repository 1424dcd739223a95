#include "host/process/space.h"

/* Beyond this many mappings, anonymous ones are joined across small gaps. */
#define CROWDED 1024
#define SMALL_GAP (64 * KIB)

struct space *space_ref(struct space *space)
{
	if (space)
		space->references++;
	return space;
}

void space_unref(struct space *space)
{
	if (!space || --space->references)
		return;
	for (size_t i = 0; i < space->mappings.count; i++)
		mapped_file_unref(space->mappings.items[i].file);
	free(space->mappings.items);
	free(space);
}

/* The index of the first mapping that ends above an address. */
static size_t first_above(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->mappings.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (space->mappings.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *space_overlap(const struct space *space, uint64_t start, uint64_t end)
{
	if (!space)
		return NULL;

	size_t i = first_above(space, start);

	return i < space->mappings.count && space->mappings.items[i].start < end
		       ? &space->mappings.items[i]
		       : NULL;
}

/* Inode numbers are reused at once, but with a new generation. /proc tells none. */
static bool is_same_file(const struct file_id *a, const struct file_id *b)
{
	return a->device == b->device && a->inode == b->inode &&
	       (a->generation == b->generation || !a->generation || !b->generation);
}

bool mappings_agree(const struct mapping *a, const struct mapping *b)
{
	if (!a->file || !b->file)
		return a->file == b->file;
	/* An inode stays the same when its file is overwritten in place. */
	if (a->file->module && b->file->module && a->file->module != b->file->module)
		return false;
	return is_same_file(&a->file->id, &b->file->id) &&
	       a->start - a->offset == b->start - b->offset;
}

bool mapping_may_have_code(const struct mapping *mapping, uint64_t start, uint64_t end)
{
	const struct module *module = mapping->file ? mapping->file->module : NULL;
	uint64_t from = mapping_place(mapping, MAX(start, mapping->start));
	uint64_t to = mapping_place(mapping, MIN(end, mapping->end));

	if (!module || !module_layout(module)->segment_count)
		return true;
	for (uint32_t i = 0; i < module_layout(module)->segment_count; i++) {
		const struct code_segment *code = &module_layout(module)->segments[i];

		if (code->offset < to && from < code->offset + code->size)
			return true;
	}
	return false;
}

/* Makes *space one that nothing else refers to, with room for a mapping to split another. */
static int make_writable(struct space **space)
{
	struct space *shared = *space;

	if (shared && shared->references == 1)
		return array_reserve(&shared->mappings, 2);

	size_t count = shared ? MIN(shared->mappings.count, MAX_MAPPINGS) : 0;
	struct space *copy = calloc(1, sizeof(*copy));

	if (!copy || array_reserve(&copy->mappings, count + 2) < 0) {
		free(copy);
		return -ENOMEM;
	}
	copy->references = 1;
	copy->replaced = shared ? shared->replaced : 0;
	copy->mappings.count = count;
	for (size_t i = 0; i < count; i++) {
		copy->mappings.items[i] = shared->mappings.items[i];
		mapped_file_ref(copy->mappings.items[i].file);
	}
	space_unref(shared);
	*space = copy;
	return 0;
}

/* Widens an anonymous mapping over its anonymous neighbours: JITs map their code piece by piece. */
static void join_neighbours(const struct space *space, struct mapping *mapping)
{
	uint64_t reach = space->mappings.count > CROWDED ? SMALL_GAP : 0;
	const struct mapping *items = space->mappings.items;
	size_t after = first_above(space, mapping->end);
	size_t before = first_above(space, mapping->start);

	if (before == space->mappings.count || items[before].start > mapping->start)
		before--;
	if (before < space->mappings.count && !items[before].file &&
	    items[before].end + reach >= mapping->start)
		mapping->start = items[before].start;
	if (after < space->mappings.count && !items[after].file &&
	    items[after].start <= mapping->end + reach)
		mapping->end = items[after].end;
}

static struct mapping part_of(struct mapping whole, uint64_t start, uint64_t end)
{
	whole.offset += start - whole.start;
	whole.start = start;
	whole.end = end;
	mapped_file_ref(whole.file);
	return whole;
}

int space_insert(struct space **space, struct mapping mapping, uint64_t generation)
{
	if (mapping.start >= mapping.end)
		return -EINVAL;
	if (make_writable(space) < 0)
		return -ENOMEM;
	if (!mapping.file)
		join_neighbours(*space, &mapping);

	struct mapping *items = (*space)->mappings.items;
	size_t count = (*space)->mappings.count;
	size_t first = first_above(*space, mapping.start), last = first;
	uint64_t since = mapping.since;
	bool misleads = false;

	for (; last < count && items[last].start < mapping.end; last++) {
		bool agrees = mappings_agree(&items[last], &mapping);
		bool replaces =
			!agrees && mapping_may_have_code(&items[last], mapping.start, mapping.end);

		mapping.replaced =
			MAX(mapping.replaced, replaces ? generation : items[last].replaced);
		since = agrees ? MIN(since, items[last].since) : since;
		misleads |= items[last].file != mapping.file || !agrees;
	}

	size_t room = MAX_MAPPINGS - (count - (last - first));

	if (!room)
		return -ENOSPC;
	if (mapping.replaced != generation)
		mapping.since = since;

	struct mapping parts[3];
	size_t part_count = 0;

	/* What is left of a split mapping is forgotten if there is no room for it. */
	if (first < last && items[first].start < mapping.start && room > 1)
		parts[part_count++] = part_of(items[first], items[first].start, mapping.start);
	parts[part_count++] = part_of(mapping, mapping.start, mapping.end);
	if (first < last && items[last - 1].end > mapping.end && room > part_count)
		parts[part_count++] = part_of(items[last - 1], mapping.end, items[last - 1].end);

	for (size_t i = first; i < last; i++)
		mapped_file_unref(items[i].file);
	memmove(items + first + part_count, items + last, (count - last) * sizeof(*items));
	memcpy(items + first, parts, part_count * sizeof(*items));
	(*space)->mappings.count = count - (last - first) + part_count;
	(*space)->replaced = MAX((*space)->replaced, mapping.replaced);
	return misleads;
}

int space_forget(struct space **space, uint64_t start, uint64_t end, uint64_t made_before)
{
	if (!made_before || start >= end || !space_overlap(*space, start, end))
		return 0;
	if (make_writable(space) < 0)
		return -ENOMEM;

	struct mapping *items = (*space)->mappings.items;
	size_t *count = &(*space)->mappings.count;

	for (size_t i = first_above(*space, start); i < *count && items[i].start < end;) {
		struct mapping whole = items[i], parts[2];
		size_t left = 0;

		if (whole.since >= made_before) {
			i++;
			continue;
		}
		if (whole.start < start)
			parts[left++] = part_of(whole, whole.start, start);
		if (whole.end > end && *count + left <= MAX_MAPPINGS)
			parts[left++] = part_of(whole, end, whole.end);
		mapped_file_unref(whole.file);
		memmove(items + i + left, items + i + 1, (*count - i - 1) * sizeof(*items));
		memcpy(items + i, parts, left * sizeof(*items));
		*count = *count + left - 1;
		i += left;
	}
	return 0;
}
