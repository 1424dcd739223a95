/*
 * The one way to read untrusted bytes. A read past the end yields zeros and sets `failed`, which
 * stays set, so that a parser reads a whole record and checks once. Integers are in host order.
 */
#pragma once

#include <string.h>

#include "base/macros.h"

struct reader {
	const uint8_t *data;
	size_t size;
	size_t position;
	bool failed;
};

static inline struct reader reader_of(const void *data, size_t size)
{
	return (struct reader){ .data = data, .size = size };
}

static inline size_t reader_left(const struct reader *reader)
{
	return reader->size - reader->position;
}

static inline void reader_fail(struct reader *reader)
{
	reader->failed = true;
	reader->position = reader->size;
}

static inline void reader_seek(struct reader *reader, uint64_t position)
{
	if (reader->failed || position > reader->size)
		reader_fail(reader);
	else
		reader->position = position;
}

/* Steps over `size` bytes and returns them, or NULL. They may be unaligned. */
static inline const void *reader_take(struct reader *reader, uint64_t size)
{
	if (size > reader_left(reader) || !reader->data) {
		reader_fail(reader);
		return NULL;
	}
	reader->position += size;
	return reader->data + reader->position - size;
}

/* Steps over `size` bytes and returns a reader of them alone. */
static inline struct reader reader_slice(struct reader *reader, uint64_t size)
{
	const void *data = reader_take(reader, size);

	return data ? reader_of(data, size) : (struct reader){ .failed = true };
}

static inline void reader_copy(struct reader *reader, void *to, size_t size)
{
	const void *from = reader_take(reader, size);

	if (from)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
}

#define READER_DEFINE(name, type)                           \
	static inline type name(struct reader *reader)      \
	{                                                   \
		type value;                                 \
		reader_copy(reader, &value, sizeof(value)); \
		return value;                               \
	}
READER_DEFINE(reader_u8, uint8_t)
READER_DEFINE(reader_u16, uint16_t)
READER_DEFINE(reader_u32, uint32_t)
READER_DEFINE(reader_u64, uint64_t)
#undef READER_DEFINE

/* LEB128. Bits beyond the 64th are dropped. */
static inline uint64_t reader_leb(struct reader *reader, bool is_signed)
{
	uint8_t byte = reader_u8(reader);
	uint64_t value = byte & 0x7f;
	unsigned shift = 7;

	while (byte & 0x80) {
		byte = reader_u8(reader);
		if (shift < 64) {
			value |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
	}
	if (is_signed && shift < 64 && (byte & 0x40))
		value |= UINT64_MAX << shift;
	return value;
}

static inline uint64_t reader_uleb(struct reader *reader)
{
	return reader_leb(reader, false);
}

static inline int64_t reader_sleb(struct reader *reader)
{
	return (int64_t)reader_leb(reader, true);
}

/* A NUL-terminated string, in place; "" if it has no end. */
static inline const char *reader_string(struct reader *reader)
{
	size_t left = reader_left(reader);
	size_t length = left ? strnlen((const char *)reader->data + reader->position, left) : 0;
	const char *text = reader_take(reader, length + 1);

	return text ? text : "";
}
