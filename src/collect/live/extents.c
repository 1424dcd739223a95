#include "collect/live/extents.h"

#include <string.h>

static void forget_freed(struct extents *extents, uint64_t now)
{
	size_t kept = 0;

	for (size_t i = 0; i < extents->taken.count; i++)
		if (extents->taken.items[i].free_at > now)
			extents->taken.items[kept++] = extents->taken.items[i];
	extents->taken.count = kept;
}

int extents_allot(struct extents *extents, uint32_t size, uint64_t now)
{
	uint32_t start = 0;
	size_t i = 0;

	forget_freed(extents, now);
	if (array_reserve(&extents->taken, 1) < 0)
		return -ENOMEM;

	struct extent *taken = extents->taken.items;

	for (; i < extents->taken.count && taken[i].start - start < size; i++)
		start = taken[i].start + taken[i].size;
	if (!size || extents->size - start < size)
		return -ENOSPC;
	memmove(taken + i + 1, taken + i, (extents->taken.count++ - i) * sizeof(*taken));
	taken[i] = (struct extent){ start, size, NEVER };
	return (int)start;
}

static int compare_start(const void *start, const void *extent)
{
	uint32_t a = *(const uint32_t *)start, b = ((const struct extent *)extent)->start;

	return COMPARE(a, b);
}

void extents_free(struct extents *extents, uint32_t start, uint64_t now)
{
	struct extent *extent = bsearch(&start, extents->taken.items, extents->taken.count,
					sizeof(*extent), compare_start);

	if (extent)
		extent->free_at = now + EXTENT_GRACE;
}

bool extents_idle(const struct extents *extents, uint64_t now)
{
	for (size_t i = 0; i < extents->taken.count; i++)
		if (extents->taken.items[i].free_at > now)
			return false;
	return true;
}

void extents_release(struct extents *extents)
{
	free(extents->taken.items);
	*extents = (struct extents){ 0 };
}
