/* Growable arrays of any type. A zeroed ARRAY is empty; free(array.items) releases it. */
#pragma once

#include "base/macros.h"

#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Makes room for `more` items beyond the count. Returns 0 or -ENOMEM. */
#define array_reserve(array, more)                                              \
	array_grow(&(array)->items, &(array)->capacity, (array)->count, (more), \
		   sizeof(__typeof__(*(array)->items)))

/* Appends one item. Returns 0 or -ENOMEM. */
#define array_push(array, ...) \
	(array_reserve(array, 1) ? -ENOMEM : ((array)->items[(array)->count++] = (__VA_ARGS__), 0))

int array_reallocate(void *items, size_t *capacity, size_t count, size_t more, size_t item_size);

static inline int array_grow(void *items, size_t *capacity, size_t count, size_t more,
			     size_t item_size)
{
	if (count <= *capacity && more <= *capacity - count)
		return 0;
	return array_reallocate(items, capacity, count, more, item_size);
}
