/* A BPF array as shared memory. */
#pragma once

#include <bpf/libbpf.h>

#include "base/macros.h"

struct shared_array {
	void *items;
	size_t size; /* bytes */
};

int shared_array_map(struct shared_array *array, int fd, size_t size);
int shared_array_of(struct shared_array *array, const struct bpf_map *map);
/* Accepts a zeroed one. */
void shared_array_unmap(struct shared_array *array);
