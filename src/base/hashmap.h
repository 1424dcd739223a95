/*
 * Finds objects by a fixed-size key that lies inside them. The map holds pointers and owns no
 * object. Keys are compared as bytes, so they must have no padding.
 */
#pragma once

#include "base/macros.h"

struct hashmap {
	void **slots;
	size_t capacity; /* a power of two, or 0 */
	size_t count;
	size_t key_offset;
	size_t key_size;
};

#define HASHMAP_OF(type, member)                                 \
	((struct hashmap){ .key_offset = offsetof(type, member), \
			   .key_size = sizeof(((type *)0)->member) })

void *hashmap_get(const struct hashmap *map, const void *key);
/* Adds the object, in place of any other with its key. Returns 0 or -ENOMEM. */
int hashmap_put(struct hashmap *map, void *object);
/* Removes this very object. Another with the same key stays. */
void hashmap_remove(struct hashmap *map, const void *object);
/* Forgets every object. The map can be used again. */
void hashmap_clear(struct hashmap *map);

/* Declares `item` and visits each object, in no order. The body must not change the map. */
#define hashmap_for_each(type, item, map)                                 \
	for (size_t item##_i = 0; item##_i < (map)->capacity; item##_i++) \
		for (type *item = (map)->slots[item##_i]; item; (item) = NULL)
