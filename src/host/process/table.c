#include "host/process/table.h"

#include <signal.h>

#include "base/clock.h"
#include "host/image/jit.h"
#include "host/process/survey.h"

#define MAX_PROCESSES 131072
#define GRACE SECOND
#define SWEEP_INTERVAL (4 * SECOND)
#define SWEEPS_TO_A_CHECK 16 /* of a process whose threads are counted */

void processes_init(struct processes *table, struct modules *modules)
{
	*table = (struct processes){ .modules = modules,
				     .by_pid = HASHMAP_OF(struct process, pid),
				     .generation = 1,
				     .clock = clock_now };
	list_init(&table->all);
	list_init(&table->surveys);
	lineages_init(&table->lineages);
}

static void retire(struct process *process)
{
	if (!process)
		return;
	process->retired = true;
	if (process->jit)
		jit_module_end(process->jit);
	process_tell_changed(process);
	hashmap_remove(&process->table->by_pid, process);
	list_remove(&process->link);
	process_unref(process);
}

void processes_release(struct processes *table)
{
	if (!table->modules)
		return;
	list_for_each(struct process, process, &table->all, link)
		retire(process);
	surveys_apply(table, NEVER);
	hashmap_clear(&table->by_pid);
	labeller_release(&table->labeller);
	lineages_release(&table->lineages);
}

static struct process *find(const struct processes *table, uint32_t pid)
{
	return hashmap_get(&table->by_pid, &pid);
}

static bool admits(const struct processes *table, uint32_t pid)
{
	return pid &&
	       (!table->observer.admits || table->observer.admits(table->observer.context, pid));
}

static bool bars(const struct processes *table, uint32_t pid)
{
	return table->observer.bars && table->observer.bars(table->observer.context, pid);
}

/* Starts a process of which nothing is known yet, in place of any other with its pid. */
static struct process *start(struct processes *table, uint32_t pid, uint64_t time)
{
	retire(find(table, pid));

	CLEANUP(freep)
	struct process *process =
		table->by_pid.count < MAX_PROCESSES ? malloc(sizeof(*process)) : NULL;

	if (!process)
		return NULL;
	*process = (struct process){
		.table = table, .pid = pid, .references = 1, .born = time, .died = NEVER
	};
	if (hashmap_put(&table->by_pid, process) < 0)
		return NULL;
	process->wants_files = !table->is_lazy;
	if (time < table->lost_until)
		process->doubted_at = process->lost_until = table->lost_until;
	list_init(&process->waiters);
	list_append(&table->all, &process->link);
	return TAKE(process);
}

/* The same, for a birth that we saw, which may be out of scope. */
static struct process *start_if_admitted(struct processes *table, struct moment at)
{
	retire(find(table, at.pid));

	struct process *process = admits(table, at.pid) ? start(table, at.pid, at.time) : NULL;

	if (process)
		process->threads = 1;
	return process;
}

static void doubt(struct process *process, uint64_t time)
{
	process->certain = false;
	process->doubted_at = MAX(process->doubted_at, time);
	process_tell_changed(process);
}

/* The file stays, in case it has only been copied, but explains no sample until that is known. */
static void cover(struct process *process, struct mapping file, const struct mmap_event *mmap,
		  uint64_t time)
{
	file.offset += mmap->start - file.start;
	file.start = mmap->start;
	file.end = mmap->end;
	file.covered_at = file.covered_at ?: time;
	process_map(process, file);
}

void processes_on_mmap(struct processes *table, struct moment at, const struct mmap_event *mmap)
{
	struct process *process = find(table, at.pid);
	struct mapping mapping;

	if (bars(table, at.pid)) {
		retire(process);
		return;
	}
	if (!process && admits(table, at.pid))
		process = start(table, at.pid, at.time);
	if (!process || process_describe(process, mmap, at.tid, at.time, true, &mapping) < 0)
		return;

	const struct mapping *under =
		mmap_may_be_copy(mmap) ? space_find(process->space, mapping.start) : NULL;

	if (under && mapping.file && (!under->file || under->file->id.inode == mmap->file.inode))
		under = NULL;

	/*
	 * Text copied to huge pages, or a JIT in the place of an unloaded library? Only /proc
	 * knows. It may look before the copying is done, so the mprotect that follows earns a
	 * second look.
	 */
	if (table->live && under && (under->file || under->covers_file) &&
	    mapping.end <= under->end && mapping_may_have_code(under, mapping.start, mapping.end)) {
		if (under->file)
			cover(process, *under, mmap, at.time);
		process->next_survey = 0;
		doubt(process, at.time);
		survey_start(process, at.tid);
	} else {
		process_map(process, mapping);
	}
	mapped_file_unref(mapping.file);
}

void processes_on_fork(struct processes *table, struct moment at, uint32_t parent_pid)
{
	if (at.pid != at.tid) {
		struct process *process = find(table, at.pid);

		if (process && process->threads)
			process->threads++;
		return;
	}

	struct process *child = start_if_admitted(table, at);
	struct process *parent = find(table, parent_pid);

	if (!child || !parent_pid || parent_pid == at.pid || bars(table, parent_pid))
		return;
	if (!parent)
		parent = start(table, parent_pid, at.time);
	if (!parent)
		return;
	child->space = space_ref(parent->space);
	child->lost_until = MAX(child->lost_until, process_trusted_since(parent));
	child->doubted_at = child->lost_until;
	child->certain = parent->certain && !child->lost_until;
	if (!child->certain)
		survey_through_parent(child, parent);
}

void processes_on_exec(struct processes *table, struct moment at)
{
	struct process *process = start_if_admitted(table, at);

	if (process)
		process->certain = !process->lost_until;
}

void processes_on_exit(struct processes *table, struct moment at)
{
	struct process *process = find(table, at.pid);

	if (process && process->threads && --process->threads == 0)
		process->died = at.time;
}

void processes_on_loss(struct processes *table, uint64_t until)
{
	/* Nothing could confirm a recording's mappings, and most of what perf loses are samples. */
	if (table->live)
		table->lost_until = MAX(table->lost_until, until);
	list_for_each(struct process, process, &table->all, link) {
		process->lost_until = table->lost_until;
		process->threads = 0;
		process->next_survey = 0;
		doubt(process, until);
	}
}

struct process *processes_sampled(struct processes *table, struct moment at,
				  const struct process_key *key)
{
	surveys_apply(table, at.time);

	struct process *process = find(table, at.pid);

	/* A sample that came very late belongs to an earlier run, which is gone. */
	if (process && at.time < process->born && memcmp(&process->key, key, sizeof(*key)) != 0)
		return NULL;
	/* Another key means that the record of a fork or an exec was lost. */
	if (!process || (process->key.tgid && memcmp(&process->key, key, sizeof(*key)) != 0))
		process = start(table, at.pid, at.time);
	if (process) {
		process->key = *key;
		process->sampled_at = at.time;
		process_want_files(process, at.tid);
	}
	return process;
}

struct labels processes_label(struct processes *table, struct sighting sighting,
			      const struct space *space)
{
	const struct process *process = space ? NULL : find(table, sighting.pid);

	if (process && (process->certain || process->space))
		sighting.is_kernel_thread = false;
	return labeller_describe(&table->labeller, &sighting, process ? process->space : space);
}

void processes_foresee_mmap(struct processes *table, struct moment at,
			    const struct mmap_event *mmap, bool is_wanted)
{
	struct locator locator = { at.pid, at.tid, mmap->start, mmap->end };
	const struct process *process = find(table, at.pid);

	is_wanted |= process && process->wants_files;
	if (is_wanted && admits(table, at.pid) && !mmap_is_anonymous(mmap))
		mapped_file_unref(mapped_file_get(table->modules, mmap, &locator, at.time, true));
}

void processes_want_files(struct processes *table, uint32_t pid)
{
	struct process *process = find(table, pid);

	if (process && !bars(table, pid))
		process_want_files(process, pid);
}

/* Counting threads needs every record since the birth; asking the kernel does not. */
static bool needs_asking(const struct process *process)
{
	return process->died == NEVER &&
	       (!process->threads || process->table->sweeps % SWEEPS_TO_A_CHECK == 0);
}

void processes_sweep(struct processes *table, uint64_t time)
{
	bool is_due = table->live && time >= table->swept_at + SWEEP_INTERVAL;

	if (is_due) {
		table->swept_at = time;
		table->sweeps++;
	}
	list_for_each(struct process, process, &table->all, link) {
		if (is_due && needs_asking(process) && kill((pid_t)process->pid, 0) < 0 &&
		    errno == ESRCH)
			process->died = table->clock();
		if (process->died != NEVER && process->died + GRACE < time)
			retire(process);
	}
	lineages_expire(&table->lineages, time);
	labeller_expire(&table->labeller, time);
}
