/*
 * The kernel memory that tables live in: a few arrays, shared with us, made on demand within one
 * budget. Adding or removing an array waits tens of milliseconds for RCU, which is why tables
 * share them; writing a table into one costs only the copy.
 */
#pragma once

#include "collect/live/extents.h"
#include "collect/live/program.h"

struct arena {
	struct shared_array memory; /* zeroed if this one does not exist */
	struct extents blocks;
};

struct arenas {
	int outer_map;
	size_t budget;
	size_t bytes; /* of all the arrays */
	size_t bytes_peak;
	struct arena by_number[MAX_ARENAS + 1];
};

int arenas_init(struct arenas *arenas, const struct sampler_bpf *bpf, size_t budget);
void arenas_release(struct arenas *arenas);

/* Finds room for a table. Returns its memory and its PLACE, or NULL. */
void *arenas_allot(struct arenas *arenas, size_t size, uint64_t now, uint64_t *ret_place);
void arenas_free(struct arenas *arenas, uint64_t place, uint64_t now);
/* Gives one empty array back to the kernel, unless it is the last. */
void arenas_shrink(struct arenas *arenas, uint64_t now);
