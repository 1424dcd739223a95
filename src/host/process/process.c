#include "host/process/process.h"

#include <signal.h>

#include "base/clock.h"
#include "host/image/jit.h"
#include "host/process/runtime.h"
#include "host/process/survey.h"

#define MAX_PROCESSES 131072
#define GRACE SECOND
#define SWEEP_INTERVAL (4 * SECOND)

void processes_init(struct processes *table, struct modules *modules)
{
	*table = (struct processes){ .modules = modules,
				     .by_pid = HASHMAP_OF(struct process, pid),
				     .generation = 1 };
	list_init(&table->all);
	list_init(&table->surveys);
}

struct process *process_ref(struct process *process)
{
	if (process)
		process->references++;
	return process;
}

void process_unref(struct process *process)
{
	if (!process || --process->references)
		return;
	module_unref(process->jit);
	space_unref(process->space);
	free(process);
}

static void tell_changed(struct process *process)
{
	const struct process_observer *observer = &process->table->observer;

	if (observer->changed)
		observer->changed(observer->context, process);
}

static void retire(struct process *process)
{
	if (!process)
		return;
	process->retired = true;
	if (process->jit)
		jit_module_end(process->jit);
	tell_changed(process);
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
	list_init(&process->waiters);
	list_append(&table->all, &process->link);
	return TAKE(process);
}

/* The same, for a birth that we saw, which may be out of scope. */
static struct process *start_if_admitted(struct processes *table, const struct event *event)
{
	retire(find(table, event->pid));

	struct process *process =
		admits(table, event->pid) ? start(table, event->pid, event->time) : NULL;

	if (process)
		process->threads = 1;
	return process;
}

static void doubt(struct process *process, uint64_t time)
{
	process->certain = false;
	process->doubted_at = time;
	tell_changed(process);
}

int process_describe(struct process *process, const struct mmap_event *mmap, uint32_t tid,
		     uint64_t time, bool is_new, struct mapping *ret)
{
	struct locator locator = { process->pid, tid, mmap->start, mmap->end };

	*ret = (struct mapping){ mmap->start, mmap->end, mmap->offset, .since = is_new ? time : 0 };
	if (mmap_is_anonymous(mmap))
		return 0;
	ret->file = mapped_file_get(process->table->modules, mmap, &locator, time, is_new);
	return ret->file ? 0 : -ENOMEM;
}

void process_map(struct process *process, struct mapping mapping)
{
	process_watch_for_jit(process, &mapping);
	if (space_insert(&process->space, mapping, process->table->generation) > 0)
		tell_changed(process);
}

/* The file stays, in case it has only been copied, but explains no sample until that is known. */
static void cover(struct process *process, struct mapping file, const struct event *event)
{
	file.offset += event->mmap.start - file.start;
	file.start = event->mmap.start;
	file.end = event->mmap.end;
	file.covered_at = file.covered_at ?: event->time;
	process_map(process, file);
}

static void apply_mmap(struct processes *table, const struct event *event)
{
	struct process *process = find(table, event->pid);
	struct mapping mapping;

	if (bars(table, event->pid)) {
		retire(process);
		return;
	}
	if (!process && admits(table, event->pid))
		process = start(table, event->pid, event->time);
	if (!process ||
	    process_describe(process, &event->mmap, event->tid, event->time, true, &mapping) < 0)
		return;

	const struct mapping *under =
		mapping.file ? NULL : space_find(process->space, mapping.start);

	/*
	 * Text copied to huge pages, or a JIT in the place of an unloaded library? Only /proc
	 * knows. It may look before the copying is done, so the mprotect that follows earns a
	 * second look.
	 */
	if (table->live && under && (under->file || under->covers_file) &&
	    mapping.end <= under->end && mapping_may_have_code(under, mapping.start, mapping.end)) {
		if (under->file)
			cover(process, *under, event);
		process->next_survey = 0;
		doubt(process, event->time);
		survey_start(process, event->tid);
	} else {
		process_map(process, mapping);
	}
	mapped_file_unref(mapping.file);
}

static void apply_fork(struct processes *table, const struct event *event)
{
	if (event->pid != event->tid) {
		struct process *process = find(table, event->pid);

		if (process && process->threads)
			process->threads++;
		return;
	}

	struct process *child = start_if_admitted(table, event);
	struct process *parent = find(table, event->parent_pid);

	if (!child || !event->parent_pid || event->parent_pid == event->pid ||
	    bars(table, event->parent_pid))
		return;
	if (!parent)
		parent = start(table, event->parent_pid, event->time);
	if (!parent)
		return;
	child->space = space_ref(parent->space);
	child->certain = parent->certain;
	if (!child->certain)
		survey_through_parent(child, parent);
}

void processes_apply(struct processes *table, const struct event *event)
{
	struct process *process;

	surveys_apply(table, event->time);
	switch (event->type) {
	case EVENT_MMAP:
		apply_mmap(table, event);
		break;
	case EVENT_FORK:
		apply_fork(table, event);
		break;
	case EVENT_EXEC:
		process = start_if_admitted(table, event);
		if (process)
			process->certain = true;
		break;
	case EVENT_EXIT:
		process = find(table, event->pid);
		if (process && process->threads && --process->threads == 0)
			process->died = event->time;
		break;
	case EVENT_LOST:
		list_for_each(struct process, each, &table->all, link) {
			each->threads = 0;
			each->next_survey = 0;
			doubt(each, event->time);
		}
		break;
	case EVENT_RENAME:
	case EVENT_SAMPLE:
		break;
	}
}

struct process *processes_sampled(struct processes *table, const struct event *event)
{
	const struct process_key *key = &event->sample.key;

	surveys_apply(table, event->time);

	struct process *process = find(table, event->pid);

	/* A sample that came very late belongs to an earlier run, which is gone. */
	if (process && event->time < process->born && memcmp(&process->key, key, sizeof(*key)) != 0)
		return NULL;
	/* Another key means that the record of a fork or an exec was lost. */
	if (!process || (process->key.tgid && memcmp(&process->key, key, sizeof(*key)) != 0))
		process = start(table, event->pid, event->time);
	if (process) {
		process->key = *key;
		process->sampled_at = event->time;
	}
	return process;
}

struct labels processes_label(struct processes *table, const struct event *event,
			      const struct space *space)
{
	const struct process *process = space ? NULL : find(table, event->pid);

	return labeller_describe(&table->labeller, event, process ? process->space : space);
}

void processes_foresee(struct processes *table, const struct event *event)
{
	struct locator locator = { event->pid, event->tid, event->mmap.start, event->mmap.end };

	labeller_foresee(&table->labeller, event);
	if (event->type == EVENT_MMAP && admits(table, event->pid) &&
	    !mmap_is_anonymous(&event->mmap))
		mapped_file_unref(
			mapped_file_get(table->modules, &event->mmap, &locator, event->time, true));
}

void processes_sweep(struct processes *table, uint64_t time)
{
	/* Counting threads needs every record since the birth; asking the kernel does not. */
	bool ask = table->live && time >= table->swept_at + SWEEP_INTERVAL;

	if (ask)
		table->swept_at = time;
	list_for_each(struct process, process, &table->all, link) {
		if (ask && process->died == NEVER && kill((pid_t)process->pid, 0) < 0 &&
		    errno == ESRCH)
			process->died = clock_now();
		if (process->died != NEVER && process->died + GRACE < time)
			retire(process);
	}
}
