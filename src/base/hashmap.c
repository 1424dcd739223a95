/* Open addressing with linear probing. Removal shifts entries back, so there are no tombstones. */
#include "base/hashmap.h"

#include <string.h>

#include "base/hash.h"

#define MIN_CAPACITY 16

static const void *key_of(const struct hashmap *map, const void *object)
{
	return (const char *)object + map->key_offset;
}

static size_t home_of(const struct hashmap *map, const void *key)
{
	return hash_bytes(key, map->key_size) & (map->capacity - 1);
}

/* The slot that holds `key`, or the empty one where it belongs. */
static size_t probe(const struct hashmap *map, const void *key)
{
	size_t i = home_of(map, key);

	while (map->slots[i] && memcmp(key_of(map, map->slots[i]), key, map->key_size) != 0)
		i = (i + 1) & (map->capacity - 1);
	return i;
}

static int resize(struct hashmap *map, size_t capacity)
{
	struct hashmap resized = *map;

	resized.capacity = capacity;
	resized.slots = calloc(capacity, sizeof(void *));
	if (!resized.slots)
		return -ENOMEM;
	hashmap_for_each(void, object, map)
		resized.slots[probe(&resized, key_of(map, object))] = object;
	free(map->slots);
	*map = resized;
	return 0;
}

void *hashmap_get(const struct hashmap *map, const void *key)
{
	return map->count ? map->slots[probe(map, key)] : NULL;
}

int hashmap_put(struct hashmap *map, void *object)
{
	if (map->count >= map->capacity / 2 &&
	    resize(map, MAX(map->capacity * 2, MIN_CAPACITY)) < 0)
		return -ENOMEM;

	size_t i = probe(map, key_of(map, object));

	map->count += !map->slots[i];
	map->slots[i] = object;
	return 0;
}

void hashmap_remove(struct hashmap *map, const void *object)
{
	if (!map->count)
		return;

	size_t mask = map->capacity - 1;
	size_t hole = probe(map, key_of(map, object));

	if (map->slots[hole] != object)
		return;
	for (size_t i = (hole + 1) & mask; map->slots[i]; i = (i + 1) & mask) {
		size_t home = home_of(map, key_of(map, map->slots[i]));

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole] = NULL;
	map->count--;
	if (map->capacity > MIN_CAPACITY && map->count < map->capacity / 8)
		(void)resize(map, map->capacity / 2); /* staying large is harmless */
}

void hashmap_clear(struct hashmap *map)
{
	free(TAKE(map->slots));
	map->capacity = map->count = 0;
}
