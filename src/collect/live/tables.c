/*
 * Eviction goes least recently sampled first. Recency alone would thrash once the working set
 * passes the budget, for then every table is recent. So a table that is still being sampled gives
 * way only to one that is sampled at least twice as often. What stays out is walked in user space.
 */
#include "collect/live/tables.h"

#include "host/image/unwinding.h"

#define IDLE_TIME (2 * SECOND)
#define LARGE_TABLE (256 * KIB)
#define SETTLING_TIME (100 * MILLISECOND)

static uint64_t *place_of(const struct tables *tables, const struct residence *residence)
{
	return (uint64_t *)tables->places.items + residence->ticket.slot;
}

static void unpublish(struct tables *tables, const struct residence *residence, uint64_t now)
{
	uint64_t place =
		__atomic_exchange_n(place_of(tables, residence), PLACE_PENDING, __ATOMIC_SEQ_CST);

	arenas_free(&tables->arenas, place, now);
	tables->bytes -= residence->image->table.size;
}

static void on_withdrawn(void *context, struct image *image)
{
	unpublish(context, image->residence, clock_now());
}

static void on_released(void *context, struct image *image)
{
	CLEANUP(freep) struct residence *residence = TAKE(image->residence);
	struct tables *tables = context;
	uint64_t now = clock_now();

	if (!residence)
		return;
	if (image->is_resident) {
		unpublish(tables, residence, now);
		image_drop_table(image);
	}
	extents_free(&tables->slots, residence->ticket.slot, now);
	list_remove(&residence->link);
}

int tables_init(struct tables *tables, const struct sampler_bpf *bpf, struct modules *modules,
		size_t budget)
{
	*tables = (struct tables){ .modules = modules, .slots = { .size = MAX_SLOTS } };
	list_init(&tables->residences);
	modules->images.released = on_released;
	modules->images.withdrawn = on_withdrawn;
	modules->images.context = tables;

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
		on_released(tables, residence->image);
	tables->modules->images.released = NULL;
	arenas_release(&tables->arenas);
	shared_array_unmap(&tables->places);
	extents_release(&tables->slots);
}

static struct residence *residence_of(struct tables *tables, struct image *image)
{
	if (image->residence)
		return image->residence;

	CLEANUP(freep) struct residence *residence = calloc(1, sizeof(*residence));
	int slot = residence ? extents_allot(&tables->slots, 1, clock_now()) : -ENOMEM;

	if (slot < 0)
		return NULL;
	residence->image = image;
	residence->ticket = (struct table_ticket){ slot, ++tables->last_serial };
	list_append(&tables->residences, &residence->link);
	image->residence = TAKE(residence);
	return image->residence;
}

struct table_ticket tables_ticket(struct tables *tables, struct module *module)
{
	if (module->kind == FRAME_JIT)
		return (struct table_ticket){ PLACE_JIT };
	if (module_table_failed(module))
		return (struct table_ticket){ PLACE_NEVER };

	/* Until the image is known, samples are deferred, and each has its process published anew.
	 */
	struct image *image = module_table_image(module);
	const struct residence *residence = image ? residence_of(tables, image) : NULL;

	return residence ? residence->ticket : (struct table_ticket){ PLACE_PENDING };
}

static bool move_in(struct tables *tables, struct image *image, uint64_t now)
{
	const struct residence *residence = residence_of(tables, image);
	uint64_t place;
	void *memory =
		residence ? arenas_allot(&tables->arenas, image->table.size, now, &place) : NULL;

	if (!memory)
		return false;
	image_move_table_in(image, memory);
	__atomic_store_n(place_of(tables, residence), place, __ATOMIC_RELEASE);
	tables->bytes += image->table.size;
	tables->bytes_peak = MAX(tables->bytes_peak, tables->bytes);
	return true;
}

static void evict(struct tables *tables, struct image *image, uint64_t now)
{
	struct residence *residence = image->residence;

	unpublish(tables, residence, now);
	image_move_table_out(image);
	residence->was_evicted = true;
	tables->evictions++;
}

typedef ARRAY(struct image *) image_list;

static int least_recent_first(const void *a, const void *b)
{
	uint64_t x = (*(struct image *const *)a)->sampled_at,
		 y = (*(struct image *const *)b)->sampled_at;

	return COMPARE(x, y);
}

static int hottest_first(const void *a, const void *b)
{
	uint64_t x = (*(struct image *const *)a)->hits, y = (*(struct image *const *)b)->hits;

	return (x < y) - (x > y);
}

static bool gives_way(const struct image *resident, const struct image *newcomer, uint64_t now)
{
	return resident->is_resident &&
	       (resident->sampled_at + IDLE_TIME < now || 2 * resident->hits <= newcomer->hits);
}

/*
 * Evicts as many bytes as the newcomer has, if that could be enough. The gaps may not adjoin; the
 * next round then evicts more.
 */
static void evict_for(struct tables *tables, const image_list *residents,
		      const struct image *newcomer, uint64_t now)
{
	size_t size = newcomer->table.size;
	size_t possible = tables->arenas.budget - tables->bytes, freed = 0;

	for (size_t i = 0; i < residents->count; i++)
		if (gives_way(residents->items[i], newcomer, now))
			possible += residents->items[i]->table.size;
	for (size_t i = 0; possible >= size && freed < size && i < residents->count; i++)
		if (gives_way(residents->items[i], newcomer, now)) {
			freed += residents->items[i]->table.size;
			evict(tables, residents->items[i], now);
		}
}

static void eviction_round(struct tables *tables, const image_list *newcomers, uint64_t now)
{
	uint64_t evictions = tables->evictions;
	image_list residents = { 0 };

	list_for_each(struct residence, residence, &tables->residences, link)
		if (residence->image->is_resident && array_push(&residents, residence->image) < 0)
			break;
	if (residents.count)
		qsort(residents.items, residents.count, sizeof(struct image *), least_recent_first);
	for (size_t i = 0; i < newcomers->count; i++)
		evict_for(tables, &residents, newcomers->items[i], now);
	free(residents.items);
	tables->rounds += tables->evictions > evictions;
	tables->next_round = now + EVICTION_INTERVAL;
}

/* One patch is often followed by more, and the space of each old copy has to rest. */
static bool is_settled(const struct image *image, uint64_t now)
{
	return image->table.size < LARGE_TABLE || image->replaced_at + SETTLING_TIME < now;
}

void tables_admit(struct tables *tables, uint64_t now)
{
	image_list wanted = { 0 };
	size_t left_out = 0;

	list_for_each(struct image, image, &tables->modules->images.user_tables, link)
		if (image->sampled_at + IDLE_TIME > now && is_settled(image, now) &&
		    image->table.size <= tables->arenas.budget && array_push(&wanted, image) < 0)
			break;
	if (wanted.count)
		qsort(wanted.items, wanted.count, sizeof(struct image *), hottest_first);
	for (size_t i = 0; i < wanted.count; i++)
		if (!move_in(tables, wanted.items[i], now))
			wanted.items[left_out++] = wanted.items[i];
	wanted.count = left_out;
	if (left_out && now >= tables->next_round)
		eviction_round(tables, &wanted, now);
	free(wanted.items);
}
