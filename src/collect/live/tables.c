/*
 * Eviction goes least recently sampled first. Recency alone would thrash once the working set
 * passes the budget, for then every table is recent. So a table that is still being sampled gives
 * way only to one that is sampled at least twice as often. What stays out is walked in user space.
 */
#include "collect/live/tables.h"

#include "host/image/unwinding.h"

#define IDLE_TIME (2 * SECOND)

static uint64_t *place_of(const struct tables *tables, const struct residence *residence)
{
	return (uint64_t *)tables->places.items + residence->slot;
}

static void unpublish(struct tables *tables, const struct residence *residence, uint64_t now)
{
	uint64_t place =
		__atomic_exchange_n(place_of(tables, residence), PLACE_PENDING, __ATOMIC_SEQ_CST);

	arenas_free(&tables->arenas, place, now);
	tables->bytes -= residence->module->table.view.size;
}

static void on_released(void *context, struct module *module)
{
	CLEANUP(freep) struct residence *residence = TAKE(module->residence);
	struct tables *tables = context;
	uint64_t now = clock_now();

	if (!residence)
		return;
	if (module->table.resident) {
		unpublish(tables, residence, now);
		module_unwinding_release(module);
	}
	extents_free(&tables->slots, residence->slot, now);
	list_remove(&residence->link);
}

int tables_init(struct tables *tables, const struct sampler_bpf *bpf, struct modules *modules,
		size_t budget)
{
	*tables = (struct tables){ .modules = modules, .slots = { .size = MAX_SLOTS } };
	list_init(&tables->residences);
	modules->released = on_released;
	modules->context = tables;

	int r = shared_array_of(&tables->places, bpf->maps.places);

	if (r < 0)
		return r;
	for (uint64_t slot = 0; slot < FIRST_MODULE_SLOT; slot++)
		((uint64_t *)tables->places.items)[slot] = slot;
	r = extents_allot(&tables->slots, FIRST_MODULE_SLOT, 0);
	return r < 0 ? r : arenas_init(&tables->arenas, bpf, budget);
}

void tables_release(struct tables *tables)
{
	if (!tables->modules)
		return;
	list_for_each(struct residence, residence, &tables->residences, link)
		on_released(tables, residence->module);
	tables->modules->released = NULL;
	arenas_release(&tables->arenas);
	shared_array_unmap(&tables->places);
	extents_release(&tables->slots);
}

static struct residence *residence_of(struct tables *tables, struct module *module)
{
	if (module->residence)
		return module->residence;

	CLEANUP(freep) struct residence *residence = calloc(1, sizeof(*residence));
	int slot = residence ? extents_allot(&tables->slots, 1, clock_now()) : -ENOMEM;

	if (slot < 0)
		return NULL;
	residence->module = module;
	residence->slot = slot;
	list_append(&tables->residences, &residence->link);
	module->residence = TAKE(residence);
	return module->residence;
}

uint32_t tables_slot(struct tables *tables, struct module *module)
{
	if (module->kind == FRAME_JIT)
		return PLACE_JIT;
	if (module_table_failed(module))
		return PLACE_NEVER;

	const struct residence *residence = residence_of(tables, module);

	return residence ? residence->slot : PLACE_PENDING;
}

static bool move_in(struct tables *tables, struct module *module, uint64_t now)
{
	const struct residence *residence = residence_of(tables, module);
	uint64_t place;
	void *memory = residence
			       ? arenas_allot(&tables->arenas, module->table.view.size, now, &place)
			       : NULL;

	if (!memory)
		return false;
	module_table_move_in(module, memory);
	__atomic_store_n(place_of(tables, residence), place, __ATOMIC_RELEASE);
	tables->bytes += module->table.view.size;
	tables->bytes_peak = MAX(tables->bytes_peak, tables->bytes);
	return true;
}

static void evict(struct tables *tables, struct module *module, uint64_t now)
{
	struct residence *residence = module->residence;

	unpublish(tables, residence, now);
	module_table_move_out(module);
	residence->was_evicted = true;
	tables->evictions++;
}

typedef ARRAY(struct module *) module_list;

static int least_recent_first(const void *a, const void *b)
{
	uint64_t x = (*(struct module *const *)a)->sampled_at,
		 y = (*(struct module *const *)b)->sampled_at;

	return COMPARE(x, y);
}

static int hottest_first(const void *a, const void *b)
{
	uint64_t x = (*(struct module *const *)a)->hits, y = (*(struct module *const *)b)->hits;

	return (x < y) - (x > y);
}

static bool gives_way(const struct module *resident, const struct module *newcomer, uint64_t now)
{
	return resident->table.resident &&
	       (resident->sampled_at + IDLE_TIME < now || 2 * resident->hits <= newcomer->hits);
}

/*
 * Evicts as many bytes as the newcomer has, if that could be enough. The gaps may not adjoin; the
 * next round then evicts more.
 */
static void evict_for(struct tables *tables, const module_list *residents,
		      const struct module *newcomer, uint64_t now)
{
	size_t size = newcomer->table.view.size;
	size_t possible = tables->arenas.budget - tables->bytes, freed = 0;

	for (size_t i = 0; i < residents->count; i++)
		if (gives_way(residents->items[i], newcomer, now))
			possible += residents->items[i]->table.view.size;
	for (size_t i = 0; possible >= size && freed < size && i < residents->count; i++)
		if (gives_way(residents->items[i], newcomer, now)) {
			freed += residents->items[i]->table.view.size;
			evict(tables, residents->items[i], now);
		}
}

static void eviction_round(struct tables *tables, const module_list *newcomers, uint64_t now)
{
	uint64_t evictions = tables->evictions;
	module_list residents = { 0 };

	list_for_each(struct residence, residence, &tables->residences, link)
		if (residence->module->table.resident &&
		    array_push(&residents, residence->module) < 0)
			break;
	if (residents.count)
		qsort(residents.items, residents.count, sizeof(struct module *),
		      least_recent_first);
	for (size_t i = 0; i < newcomers->count; i++)
		evict_for(tables, &residents, newcomers->items[i], now);
	free(residents.items);
	tables->rounds += tables->evictions > evictions;
	tables->next_round = now + EVICTION_INTERVAL;
}

void tables_admit(struct tables *tables, uint64_t now)
{
	module_list wanted = { 0 };
	size_t left_out = 0;

	list_for_each(struct module, module, &tables->modules->user_tables, table.link)
		if (module->sampled_at + IDLE_TIME > now &&
		    module->table.view.size <= tables->arenas.budget &&
		    array_push(&wanted, module) < 0)
			break;
	if (wanted.count)
		qsort(wanted.items, wanted.count, sizeof(struct module *), hottest_first);
	for (size_t i = 0; i < wanted.count; i++)
		if (!move_in(tables, wanted.items[i], now))
			wanted.items[left_out++] = wanted.items[i];
	wanted.count = left_out;
	if (left_out && now >= tables->next_round)
		eviction_round(tables, &wanted, now);
	free(wanted.items);
}
