#include "host/cache/parts.h"

#include "base/clock.h"
#include "binary/symbol/part.h"
#include "host/cache/entries.h"

#define MANY_PLACES 8 /* in one part, which is then smaller than their answers one by one */
#define FULL_REPLY (8 * MIB)
#define PATIENCE SECOND

/* Steps over the next places that lie in one part, and returns them. */
static struct reader take_neighbours(struct reader *places, uint32_t part_size, uint64_t *ret_start)
{
	struct reader ahead = *places;
	uint64_t first = reader_u64(&ahead);
	size_t count = 1;

	*ret_start = first - first % part_size;
	while (reader_left(&ahead) && reader_u64(&ahead) - *ret_start < part_size)
		count++;
	return reader_slice(places, count * sizeof(uint64_t));
}

static void find_in_part(void *part, uint64_t place, struct symbol_answer *ret)
{
	part_find(part, place, ret);
}

/* Returns false if the cache lacks the next places' part. */
static bool answer_some(int folder, const struct digest *names, uint32_t part_size,
			struct reader *places, struct buffer *out)
{
	CLEANUP(buffer_release) struct buffer value = { 0 };
	uint64_t start;
	struct reader wanted = take_neighbours(places, part_size, &start);
	struct digest key = parts_key(names, start);
	struct part part;

	if (entry_read(folder, &key, &value) < 0)
		return false;

	struct reader bytes = reader_of(value.data, value.size);

	if (!part_read(&bytes, &part) || part.header.start != start ||
	    part.header.size != part_size)
		return false;
	if (wanted.size >= MANY_PLACES * sizeof(uint64_t))
		buffer_append(out, part.bytes.data, part.bytes.size);
	else
		while (reader_left(&wanted))
			out->failed |= part_compile(find_in_part, &part, reader_u64(&wanted), 1,
						    out, &(uint32_t){ 0 }) < 0;
	return true;
}

void parts_read(int folder, const struct digest *names, uint32_t part_size, struct reader places,
		struct buffer *out)
{
	CLEANUP(buffer_release) struct buffer nothing = { 0 };
	struct digest mark = parts_mark(names);
	uint32_t state = entry_read(folder, &mark, &nothing) == 0 ? PARTS_WHOLE : PARTS_FOUND;
	uint64_t deadline = clock_now() + PATIENCE;

	buffer_append(out, &state, sizeof(state));
	while (reader_left(&places) && out->size < FULL_REPLY && clock_now() < deadline)
		if (!answer_some(folder, names, part_size, &places, out))
			state = PARTS_MISSING;
	if (state == PARTS_MISSING)
		entry_remove(folder, &mark);
	if (!out->failed)
		memcpy(out->data, &state, sizeof(state));
}
