#include "collect/live/shared_array.h"

#include <sys/mman.h>

#include "base/log.h"

int shared_array_map(struct shared_array *array, int fd, size_t size)
{
	void *items = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (items == MAP_FAILED)
		return log_error(last_error(),
				 "cannot map %zu bytes shared with the kernel: %m; raise the "
				 "locked-memory limit (ulimit -l)",
				 size);
	*array = (struct shared_array){ items, size };
	return 0;
}

int shared_array_of(struct shared_array *array, const struct bpf_map *map)
{
	return shared_array_map(array, bpf_map__fd(map),
				(size_t)bpf_map__max_entries(map) * bpf_map__value_size(map));
}

void shared_array_unmap(struct shared_array *array)
{
	if (array->items)
		munmap(array->items, array->size);
	*array = (struct shared_array){ 0 };
}
