#include "collect/live/arenas.h"

#include <bpf/bpf.h>

#include "base/log.h"

#define PAGE (4 * KIB)
#define BLOCK 64
#define PAIRS_IN_BLOCK (BLOCK / 8)
/* Each new arena doubles the whole, from the first of these sizes up to steps of the second. */
#define FIRST_SIZE (512 * KIB)
#define USUAL_SIZE (2 * MIB)

static void arena_release(struct arenas *arenas, struct arena *arena)
{
	arenas->bytes -= arena->memory.size;
	shared_array_unmap(&arena->memory);
	extents_release(&arena->blocks);
}

static bool arena_remove_if_idle(struct arenas *arenas, uint32_t number, uint64_t now)
{
	struct arena *arena = &arenas->by_number[number];

	if (!arena->memory.items || !extents_idle(&arena->blocks, now) ||
	    bpf_map_delete_elem(arenas->outer_map, &number) < 0)
		return false;
	arena_release(arenas, arena);
	return true;
}

/* Returns the number of a new arena of at least `least` bytes. */
static int arena_add(struct arenas *arenas, size_t least)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	size_t usual = MAX(USUAL_SIZE, arenas->budget / MAX_ARENAS);
	size_t wanted = MAX(least, CLAMP(arenas->bytes, FIRST_SIZE, usual));
	size_t size = MIN(ROUND_UP(wanted, PAGE), arenas->budget - arenas->bytes);
	uint32_t number = 1;

	while (number <= MAX_ARENAS && arenas->by_number[number].memory.items)
		number++;
	if (size < least || number > MAX_ARENAS)
		return -ENOSPC;

	struct arena *arena = &arenas->by_number[number];
	CLEANUP(closep)
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "tables", sizeof(uint32_t), sizeof(uint64_t),
				size / 8, &options);

	if (fd < 0)
		return log_error(fd, "cannot make %zu bytes of room for unwind tables: %m", size);

	int r = shared_array_map(&arena->memory, fd, size);

	if (r < 0)
		return r;
	arenas->bytes += size;
	arenas->bytes_peak = MAX(arenas->bytes_peak, arenas->bytes);
	arena->blocks = (struct extents){ .size = size / BLOCK };
	r = bpf_map_update_elem(arenas->outer_map, &number, &fd, BPF_ANY);
	if (r < 0) {
		arena_release(arenas, arena);
		return log_error(r, "cannot publish room for unwind tables: %m");
	}
	return (int)number;
}

int arenas_init(struct arenas *arenas, const struct sampler_bpf *bpf, size_t budget)
{
	*arenas = (struct arenas){ .outer_map = bpf_map__fd(bpf->maps.arenas),
				   .budget = budget / PAGE * PAGE };

	/* The first is made before sampling begins, while waiting costs nothing. */
	int r = arena_add(arenas, PAGE);

	return MIN(r, 0);
}

void arenas_release(struct arenas *arenas)
{
	for (size_t number = 1; number <= MAX_ARENAS; number++)
		arena_release(arenas, &arenas->by_number[number]);
}

static void *allot_in(struct arenas *arenas, uint32_t number, size_t size, uint64_t now,
		      uint64_t *ret_place)
{
	struct arena *arena = &arenas->by_number[number];
	int block = arena->memory.size < size
			    ? -ENOSPC
			    : extents_allot(&arena->blocks, ROUND_UP(size, BLOCK) / BLOCK, now);

	if (block < 0)
		return NULL;
	*ret_place = PLACE(number, block * PAIRS_IN_BLOCK);
	return (char *)arena->memory.items + (size_t)block * BLOCK;
}

/* Empty arenas are too small, but their share of the budget may make a larger one. */
static void remove_idle_for(struct arenas *arenas, size_t size, uint64_t now)
{
	size_t possible = arenas->budget - arenas->bytes;

	for (uint32_t number = 1; number <= MAX_ARENAS; number++)
		if (extents_idle(&arenas->by_number[number].blocks, now))
			possible += arenas->by_number[number].memory.size;
	for (uint32_t number = 1;
	     possible >= size && number <= MAX_ARENAS && arenas->budget - arenas->bytes < size;
	     number++)
		arena_remove_if_idle(arenas, number, now);
}

void *arenas_allot(struct arenas *arenas, size_t size, uint64_t now, uint64_t *ret_place)
{
	for (uint32_t number = 1; number <= MAX_ARENAS; number++) {
		void *memory = allot_in(arenas, number, size, now, ret_place);

		if (memory)
			return memory;
	}
	remove_idle_for(arenas, size, now);

	int added = arena_add(arenas, size);

	return added < 0 ? NULL : allot_in(arenas, added, size, now, ret_place);
}

void arenas_free(struct arenas *arenas, uint64_t place, uint64_t now)
{
	extents_free(&arenas->by_number[PLACE_ARENA(place)].blocks,
		     PLACE_PAIR(place) / PAIRS_IN_BLOCK, now);
}

void arenas_shrink(struct arenas *arenas, uint64_t now)
{
	for (uint32_t number = MAX_ARENAS; number > 0; number--)
		if (arenas->by_number[number].memory.size < arenas->bytes &&
		    arena_remove_if_idle(arenas, number, now))
			return;
}
