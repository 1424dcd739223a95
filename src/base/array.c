#include "base/array.h"

#include <string.h>

int array_reallocate(void *items, size_t *capacity, size_t count, size_t more, size_t item_size)
{
	size_t needed;
	void *memory;

	if (__builtin_add_overflow(count, more, &needed))
		return -ENOMEM;
	needed = MAX(needed, *capacity + *capacity / 2 + 4);
	memcpy(&memory, items, sizeof(memory));
	memory = reallocarray(memory, needed, item_size);
	if (!memory)
		return -ENOMEM;
	memcpy(items, &memory, sizeof(memory));
	*capacity = needed;
	return 0;
}
