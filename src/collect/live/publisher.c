#include "collect/live/publisher.h"

#include <bpf/bpf.h>

#include "host/process/interpreter.h"
#include "host/process/vm.h"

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
		.vms = bpf_map__fd(bpf->maps.vms),
		.retractions = &bpf->bss->retractions,
		.runs = { .size = bpf_map__max_entries(bpf->maps.mappings) },
		.capacity = bpf_map__max_entries(bpf->maps.processes),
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
	if (publication->entry.has_vm)
		bpf_map_delete_elem(publisher->vms, &publication->entry.generation);
	__atomic_fetch_add(publisher->retractions, 1, __ATOMIC_SEQ_CST);
	extents_free(&publisher->runs, publication->entry.first - 1, publisher->processes->clock());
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

/* `generated` is the slot for code that has no file. */
static struct table_ticket ticket_for(struct publisher *publisher, const struct mapping *mapping,
				      uint32_t generated)
{
	static const struct table_ticket pending = { PLACE_PENDING };
	const struct mapped_file *file = mapping->file;

	/* Memory that may yet prove to hold a file's text is left to user space. */
	if (!file)
		return mapping->covers_file ? pending : (struct table_ticket){ generated };
	/*
	 * The kernel side learns of a swap too late for the samples that follow it. So where there
	 * has just been one, and may soon be another, they are deferred.
	 */
	if (mapping->replaced && publisher->processes->clock() < mapping->since + SETTLING_TIME)
		return pending;
	return file->looking || !file->module ? pending
					      : tables_ticket(publisher->tables, file->module);
}

/* Mappings beyond the limit are unknown to the kernel, which defers the samples that meet them. */
static void draft_part(struct publisher *publisher, const struct mapping *mapping, uint64_t start,
		       uint64_t end, struct table_ticket table)
{
	if (start < end && publisher->draft.count < MAX_PROCESS_MAPPINGS)
		publisher->draft.items[publisher->draft.count++] =
			(struct published_mapping){ start, end, mapping_place(mapping, start),
						    table };
}

/* While a process may have a VM whose step the kernel side lacks, generated code is deferred. */
static int write_draft(struct publisher *publisher, const struct process *process, bool is_unsure)
{
	const struct space *space = process->space;
	uint32_t generated = is_unsure || process_awaits_vm(process) ? PLACE_PENDING : PLACE_JIT;

	publisher->draft.count = 0;
	if (array_reserve(&publisher->draft, MIN(3 * space->mappings.count, MAX_PROCESS_MAPPINGS)))
		return -ENOMEM;
	for (size_t i = 0; i < MIN(space->mappings.count, MAX_PROCESS_MAPPINGS); i++) {
		const struct mapping *mapping = &space->mappings.items[i];
		struct code_range builtins = process_builtins_in(process, mapping);
		struct table_ticket table = ticket_for(publisher, mapping, generated);

		draft_part(publisher, mapping, mapping->start, builtins.start, table);
		draft_part(publisher, mapping, builtins.start, builtins.start + builtins.size,
			   generated == PLACE_JIT ? table : (struct table_ticket){ generated });
		draft_part(publisher, mapping, builtins.start + builtins.size, mapping->end, table);
	}
	return 0;
}

static bool is_up_to_date(const struct publisher *publisher, const struct publication *earlier,
			  const struct published_process *entry)
{
	const union published_entry *shared = publisher->mappings.items;

	return earlier && earlier->entry.count == entry->count &&
	       earlier->entry.has_vm == entry->has_vm &&
	       earlier->entry.generated.size == entry->generated.size &&
	       !memcmp(&earlier->entry.interpreter, &entry->interpreter,
		       sizeof(entry->interpreter)) &&
	       !memcmp(shared + earlier->entry.first, publisher->draft.items,
		       entry->count * sizeof(*shared));
}

static int enter(struct publisher *publisher, const struct process *process,
		 const struct published_process *entry, const struct vm *vm)
{
	if (entry->has_vm && bpf_map_update_elem(publisher->vms, &entry->generation, vm, BPF_ANY))
		return last_error();

	int r = bpf_map_update_elem(publisher->map, &process->key, entry, BPF_ANY);

	if (r < 0 && entry->has_vm)
		bpf_map_delete_elem(publisher->vms, &entry->generation);
	return r;
}

void publisher_publish(struct publisher *publisher, struct process *process,
		       struct space_stamp stamp)
{
	if (process->retired || !process->certain || !process->space)
		return;

	struct published_process entry = { .interpreter = process_published_interpreter(process) };

	process_find_vm(process, process->space, process->pid);
	if (write_draft(publisher, process, entry.interpreter.layout == LAYOUT_UNSURE) < 0)
		return;

	union published_entry *shared = publisher->mappings.items;
	struct vm vm = process_vm(process, process->space);
	uint64_t now = publisher->processes->clock();

	entry.count = publisher->draft.count;
	entry.has_vm = vm.language != LANGUAGE_NONE;
	entry.generated = process_generated_frame(process);
	if (is_up_to_date(publisher, process->publication, &entry))
		return;
	publisher_retract(publisher, process);

	CLEANUP(freep) struct publication *publication = calloc(1, sizeof(*publication));
	int run = publication && publisher->count < publisher->capacity
			  ? extents_allot(&publisher->runs, 1 + entry.count, now)
			  : -ENOSPC;

	if (run < 0) {
		eviction_round(publisher, now);
		return;
	}
	shared[run].watch = (struct space_watch){ stamp };
	memcpy(shared + run + 1, publisher->draft.items, entry.count * sizeof(*shared));
	entry.generation = publisher->processes->generation++;
	entry.first = run + 1;
	if (enter(publisher, process, &entry, &vm) < 0) {
		extents_free(&publisher->runs, run, now);
		return;
	}
	*publication = (struct publication){ .process = process, .entry = entry };
	list_append(&publisher->publications, &publication->link);
	publisher->count++;
	process->publication = TAKE(publication);
}
