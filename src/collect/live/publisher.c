#include "collect/live/publisher.h"

#include <bpf/bpf.h>

#include "host/process/interpreter.h"

#define EVICTED_SHARE 8 /* a round evicts one in this many */
#define SETTLING_TIME (2 * SECOND)

struct publication {
	struct list link;
	struct process *process;
	struct published_process entry;
};

int publisher_init(struct publisher *publisher, const struct sampler_bpf *bpf,
		   struct processes *processes, struct tables *tables)
{
	*publisher = (struct publisher){
		.processes = processes,
		.tables = tables,
		.map = bpf_map__fd(bpf->maps.processes),
		.runs = { .size = MAX_PUBLISHED_MAPPINGS },
	};
	list_init(&publisher->publications);
	return shared_array_of(&publisher->mappings, bpf->maps.mappings);
}

void publisher_release(struct publisher *publisher)
{
	if (!publisher->processes)
		return;
	list_for_each(struct publication, publication, &publisher->publications, link)
		publisher_retract(publisher, publication->process);
	shared_array_unmap(&publisher->mappings);
	extents_release(&publisher->runs);
	free(publisher->draft.items);
}

void publisher_retract(struct publisher *publisher, struct process *process)
{
	CLEANUP(freep) struct publication *publication = TAKE(process->publication);

	if (!publication)
		return;
	bpf_map_delete_elem(publisher->map, &process->key);
	extents_free(&publisher->runs, publication->entry.first, publisher->processes->clock());
	list_remove(&publication->link);
	publisher->count--;
}

static int least_recent_first(const void *a, const void *b)
{
	uint64_t x = (*(struct process *const *)a)->sampled_at,
		 y = (*(struct process *const *)b)->sampled_at;

	return COMPARE(x, y);
}

static void eviction_round(struct publisher *publisher, uint64_t now)
{
	if (now < publisher->next_round || !publisher->count)
		return;
	publisher->next_round = now + EVICTION_INTERVAL;

	CLEANUP(freep) struct process **all = calloc(publisher->count, sizeof(struct process *));
	size_t count = 0;

	if (!all)
		return;
	list_for_each(struct publication, publication, &publisher->publications, link)
		all[count++] = publication->process;
	qsort(all, count, sizeof(struct process *), least_recent_first);
	for (size_t i = 0; i < ROUND_UP(count, EVICTED_SHARE) / EVICTED_SHARE; i++) {
		publisher_retract(publisher, all[i]);
		publisher->evictions++;
	}
}

static uint32_t slot_for(struct publisher *publisher, const struct mapping *mapping)
{
	const struct mapped_file *file = mapping->file;

	/* Memory that may yet prove to hold a file's text is left to user space. */
	if (!file)
		return mapping->covers_file ? PLACE_PENDING : PLACE_JIT;
	/*
	 * The kernel side learns of a swap too late for the samples that follow it. So where there
	 * has just been one, and may soon be another, they are deferred.
	 */
	if (mapping->replaced && publisher->processes->clock() < mapping->since + SETTLING_TIME)
		return PLACE_PENDING;
	return file->looking || !file->module ? PLACE_PENDING
					      : tables_slot(publisher->tables, file->module);
}

/* Mappings beyond the limit are unknown to the kernel, which defers the samples that meet them. */
static int write_draft(struct publisher *publisher, const struct space *space)
{
	size_t count = MIN(space->mappings.count, MAX_PROCESS_MAPPINGS);

	publisher->draft.count = 0;
	if (array_reserve(&publisher->draft, count) < 0)
		return -ENOMEM;
	for (const struct mapping *mapping = space->mappings.items; count--; mapping++)
		publisher->draft.items[publisher->draft.count++] =
			(struct published_mapping){ mapping->start, mapping->end,
						    mapping_place(mapping, mapping->start),
						    slot_for(publisher, mapping) };
	return 0;
}

void publisher_publish(struct publisher *publisher, struct process *process)
{
	if (process->retired || !process->certain || !process->space ||
	    write_draft(publisher, process->space) < 0)
		return;

	const struct publication *earlier = process->publication;
	struct published_mapping *shared = publisher->mappings.items;
	size_t count = publisher->draft.count, size = count * sizeof(*shared);
	uint64_t now = publisher->processes->clock();
	struct interpreter interpreter = process_published_interpreter(process);
	struct generated_frame generated = process_generated_frame(process);

	if (earlier && earlier->entry.count == count &&
	    earlier->entry.generated.size == generated.size &&
	    memcmp(&earlier->entry.interpreter, &interpreter, sizeof(interpreter)) == 0 &&
	    memcmp(shared + earlier->entry.first, publisher->draft.items, size) == 0)
		return;
	publisher_retract(publisher, process);

	CLEANUP(freep) struct publication *publication = calloc(1, sizeof(*publication));
	int first = publication && publisher->count < MAX_PUBLISHED_PROCESSES
			    ? extents_allot(&publisher->runs, count, now)
			    : -ENOSPC;

	if (first < 0) {
		eviction_round(publisher, now);
		return;
	}
	memcpy(shared + first, publisher->draft.items, size);
	publication->process = process;
	publication->entry = (struct published_process){ publisher->processes->generation++, first,
							 count, interpreter, generated };
	if (bpf_map_update_elem(publisher->map, &process->key, &publication->entry, BPF_ANY) < 0) {
		extents_free(&publisher->runs, first, now);
		return;
	}
	list_append(&publisher->publications, &publication->link);
	publisher->count++;
	process->publication = TAKE(publication);
}
