/*
 * Which tables are in the kernel. Published mappings name an image by a slot, and the slot holds
 * the table's place, so one store publishes a whole table to every process, or takes it back.
 */
#pragma once

#include "collect/live/arenas.h"
#include "host/image/module.h"

struct residence {
	struct list link;
	struct image *image;
	struct table_ticket ticket;
	bool was_evicted;
};

struct tables {
	struct modules *modules;
	struct arenas arenas;
	struct shared_array places;
	struct extents slots;
	uint32_t last_serial;
	struct list residences;

	size_t bytes; /* of the tables that are in */
	size_t bytes_peak;
	uint64_t next_round;
	uint64_t rounds;
	uint64_t evictions;
};

int tables_init(struct tables *tables, const struct sampler_bpf *bpf, struct modules *modules,
		size_t budget);
/* Accepts a zeroed one. */
void tables_release(struct tables *tables);

/* For a mapping of this module. */
struct table_ticket tables_ticket(struct tables *tables, struct module *module);
/* Moves in the tables that samples are waiting on, evicting others if a round is due. */
void tables_admit(struct tables *tables, uint64_t now);
