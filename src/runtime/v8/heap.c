#include "runtime/v8/heap.h"

#include "base/text.h"

#define ARRAY_LENGTH 8
#define ARRAY_START 16
#define WEAK_TAG 2
#define MAX_BYTES (8 * MIB)

/* The type of a string is a set of flags. */
#define STRING_FORM 7
#define STRING_HAS_BYTES 8
#define STRING_UNCACHED 16 /* only a call into the embedder finds its characters */

enum string_form {
	STRING_FLAT,
	STRING_JOINED,
	STRING_EXTERNAL,
	STRING_SLICED,
	STRING_THIN = 5,
};

#define STRING_LENGTH 12
#define STRING_FIRST 16 /* its characters, or the string that has them */
#define STRING_SECOND 24
#define MAX_STRING_DEPTH 64
#define MAX_TEXT_UNITS 1024

uint16_t v8_type(const struct v8_heap *heap, uint64_t object)
{
	struct vm_memory *memory = heap->memory;
	uint16_t type = V8_NO_TYPE;

	if (memory->failed || !v8_is_object(object))
		return type;

	uint64_t map = v8_word(heap, object, 0);
	uint64_t map_of_maps = v8_is_object(map) ? v8_word(heap, map, 0) : 0;

	/* That one is its own map, which few other words are by chance. */
	if (v8_is_object(map_of_maps) && v8_word(heap, map_of_maps, 0) == map_of_maps)
		type = memory_u16(memory, map - V8_TAG + V8_MAP_TYPE);
	if (!memory->failed)
		return type;
	memory->failed = !memory->budget;
	return V8_NO_TYPE;
}

uint32_t v8_array_length(const struct v8_heap *heap, uint64_t array)
{
	uint64_t word = v8_type(heap, array) == V8_NO_TYPE ? 0 : v8_word(heap, array, ARRAY_LENGTH);

	return (uint32_t)word ? 0 : word >> 32;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index)
{
	if (index >= v8_array_length(heap, array))
		return 0;
	return v8_word(heap, array, ARRAY_START + 8 * index) & ~(uint64_t)WEAK_TAG;
}

struct reader v8_bytes(const struct v8_heap *heap, uint64_t array, struct buffer *room)
{
	uint32_t size = v8_array_length(heap, array);
	void *bytes = size && size <= MAX_BYTES ? buffer_extend(room, size) : NULL;

	if (!bytes || !memory_copy(heap->memory, array - V8_TAG + ARRAY_START, bytes, size))
		return reader_of(NULL, 0);
	return reader_of(bytes, size);
}

uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
	return v8_type(heap, string) < V8_FIRST_OTHER_TYPE ? v8_u32(heap, string, STRING_LENGTH)
							   : 0;
}

/* A part of a string, and where it goes. */
struct stretch {
	uint64_t string;
	uint64_t start;
	uint32_t count;
	uint16_t *to;
};

static bool copy_units(const struct v8_heap *heap, uint64_t address, uint16_t type,
		       const struct stretch *piece)
{
	const uint8_t *bytes = (const uint8_t *)piece->to;

	if (!(type & STRING_HAS_BYTES))
		return memory_copy(heap->memory, address + 2 * piece->start, piece->to,
				   2 * (size_t)piece->count);
	if (!memory_copy(heap->memory, address + piece->start, piece->to, piece->count))
		return false;
	for (size_t i = piece->count; i--;)
		piece->to[i] = bytes[i];
	return true;
}

/* Copies a piece, or puts those that it is made of in `parts`. Returns how many those are, or -1.
 */
static int open_piece(const struct v8_heap *heap, struct stretch piece,
		      struct stretch parts[static 2])
{
	uint16_t type = v8_type(heap, piece.string);

	if (!piece.count)
		return 0;
	if (piece.start + piece.count > v8_string_length(heap, piece.string))
		return -1;
	if ((type & STRING_FORM) == STRING_FLAT)
		return copy_units(heap, piece.string - V8_TAG + STRING_FIRST, type, &piece) ? 0
											    : -1;

	uint64_t first = v8_word(heap, piece.string, STRING_FIRST), split;

	parts[0] = (struct stretch){ first, piece.start, piece.count, piece.to };
	switch (type & STRING_FORM) {
	case STRING_EXTERNAL:
		if (type & STRING_UNCACHED)
			return -1;
		return copy_units(heap, v8_word(heap, piece.string, STRING_SECOND), type, &piece)
			       ? 0
			       : -1;
	case STRING_SLICED:
		parts[0].start += (uint32_t)v8_integer(heap, piece.string, STRING_SECOND);
		return 1;
	case STRING_THIN:
		return 1;
	case STRING_JOINED:
		split = v8_string_length(heap, first);
		parts[0].count = piece.start < split ? MIN(piece.count, split - piece.start) : 0;
		parts[1] =
			(struct stretch){ v8_word(heap, piece.string, STRING_SECOND),
					  piece.start + parts[0].count - split,
					  piece.count - parts[0].count, piece.to + parts[0].count };
		return 2;
	default:
		return -1;
	}
}

bool v8_string_copy(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    uint16_t *to)
{
	struct stretch pieces[MAX_STRING_DEPTH + 1] = { { string, start, count, to } };
	int left = 1;

	for (int steps = 0; left > 0 && left <= MAX_STRING_DEPTH && steps < 4 * MAX_STRING_DEPTH;
	     steps++) {
		int parts = open_piece(heap, pieces[left - 1], &pieces[left - 1]);

		if (parts < 0)
			return false;
		left += parts - 1;
	}
	return !left && !heap->memory->failed;
}

bool v8_string_text(const struct v8_heap *heap, uint64_t string, char *text, size_t size)
{
	uint16_t units[MAX_TEXT_UNITS];
	uint32_t count = MIN(v8_string_length(heap, string), MAX_TEXT_UNITS);
	size_t length = 0;

	*text = '\0';
	if ((v8_is_object(string) && v8_type(heap, string) == V8_NO_TYPE) ||
	    !v8_string_copy(heap, string, 0, count, units))
		return false;
	for (uint32_t i = 0; i < count && length + TEXT_MAX_ENCODED < size; i++) {
		uint32_t point = units[i];

		if (point >> 10 == 0x36 && i + 1 < count && units[i + 1] >> 10 == 0x37)
			point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
		length += text_encode(point, text + length);
	}
	text[length] = '\0';
	return true;
}
