#include "base/intern.h"

#include <string.h>

#include "base/hash.h"

/* The pool is at most half full, so a number needs no more bits than an index. */
static uint32_t number_bits(const struct intern *pool)
{
	return pool->slot_count - 1;
}

/* The slot that holds these bytes, or the empty one where they belong. */
static uint32_t *probe(const struct intern *pool, const void *data, size_t size, uint32_t hash)
{
	for (size_t i = hash;; i++) {
		uint32_t *slot = &pool->slots[i & (pool->slot_count - 1)];

		if (!*slot)
			return slot;
		if ((*slot ^ hash) & ~number_bits(pool))
			continue; /* without a cache miss on its entry */

		const struct intern_entry *entry =
			&pool->entries.items[(*slot & number_bits(pool)) - 1];

		if (entry->hash == hash && entry->size == size &&
		    (!size || memcmp(pool->bytes.data + entry->offset, data, size) == 0))
			return slot;
	}
}

static int grow_slots(struct intern *pool)
{
	size_t count = MAX(pool->slot_count * 2, 16);
	uint32_t *slots = calloc(count, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	for (size_t number = 0; number < pool->entries.count; number++) {
		uint32_t hash = pool->entries.items[number].hash;
		size_t i = hash;

		while (slots[i & (count - 1)])
			i++;
		slots[i & (count - 1)] = (hash & ~(count - 1)) | (number + 1);
	}
	free(pool->slots);
	pool->slots = slots;
	pool->slot_count = count;
	return 0;
}

int intern_add(struct intern *pool, const void *data, size_t size)
{
	if (size >= UINT32_MAX || pool->entries.count >= INT32_MAX)
		return -ENOMEM;
	if (pool->entries.count >= pool->slot_count / 2 && grow_slots(pool) < 0)
		return -ENOMEM;

	struct intern_entry entry = { pool->bytes.size, size, hash_bytes(data, size) };
	uint32_t *slot = probe(pool, data, size, entry.hash);

	if (!*slot) {
		size_t padded = ROUND_UP(size + 1, 8);
		uint8_t *copy = buffer_extend(&pool->bytes, padded);

		if (!copy || array_push(&pool->entries, entry) < 0)
			return -ENOMEM;
		memset(copy + padded - 8, 0, 8);
		if (size)
			memcpy(copy, data, size);
		*slot = (entry.hash & ~number_bits(pool)) | pool->entries.count;
	}
	return (int)(*slot & number_bits(pool)) - 1;
}

int intern_find(const struct intern *pool, const void *data, size_t size)
{
	uint32_t slot = pool->slots ? *probe(pool, data, size, hash_bytes(data, size)) : 0;

	return slot ? (int)(slot & number_bits(pool)) - 1 : -ENOENT;
}

size_t intern_footprint(const struct intern *pool)
{
	return pool->bytes.capacity + pool->entries.capacity * sizeof(struct intern_entry) +
	       pool->slot_count * sizeof(uint32_t);
}

void intern_release(struct intern *pool)
{
	buffer_release(&pool->bytes);
	free(pool->entries.items);
	free(pool->slots);
	*pool = (struct intern){ 0 };
}
