/*
 * Gives each distinct run of bytes a dense number, from 0 in order of first sight, and keeps one
 * copy of it. A zeroed pool is empty. Copies are 8-byte aligned and followed by a NUL, so they can
 * be read as structs or as strings; they move when the pool grows.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

struct intern_entry {
	size_t offset;
	uint32_t size;
	uint32_t hash;
};

struct intern {
	struct buffer bytes;
	ARRAY(struct intern_entry) entries;
	uint32_t *slots; /* 0 when empty; or number + 1, below as many of the hash's bits as fit */
	size_t slot_count;
};

/* The number of these bytes, which must not lie in the pool itself; or -ENOMEM. */
int intern_add(struct intern *pool, const void *data, size_t size);
/* The number of these bytes, or -ENOENT. */
int intern_find(const struct intern *pool, const void *data, size_t size);
/* The memory that the pool holds, in bytes. */
size_t intern_footprint(const struct intern *pool);
/* Frees everything and leaves the pool empty. */
void intern_release(struct intern *pool);

static inline size_t intern_count(const struct intern *pool)
{
	return pool->entries.count;
}

static inline const void *intern_data(const struct intern *pool, size_t number)
{
	return pool->bytes.data + pool->entries.items[number].offset;
}

static inline size_t intern_size(const struct intern *pool, size_t number)
{
	return pool->entries.items[number].size;
}
