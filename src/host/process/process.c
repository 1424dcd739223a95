#include "host/process/process.h"

#include <fnmatch.h>

#include "base/text.h"
#include "host/image/jit.h"
#include "host/vm/live_vm.h"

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
	module_unref(process->interpreter);
	live_vm_unref(process->vm);
	space_unref(process->space);
	lineage_unref(process->lineage);
	free(process);
}

void process_tell_changed(struct process *process)
{
	const struct process_observer *observer = &process->table->observer;

	if (observer->changed)
		observer->changed(observer->context, process);
}

int process_describe(struct process *process, const struct mmap_event *mmap, uint32_t tid,
		     uint64_t time, bool is_new, struct mapping *ret)
{
	struct locator locator = { process->pid, tid, mmap->start, mmap->end };

	*ret = (struct mapping){ mmap->start, mmap->end, mmap->offset, .since = is_new ? time : 0 };
	if (mmap_is_anonymous(mmap))
		return 0;
	ret->file = mapped_file_get(process->table->modules, mmap,
				    process->wants_files ? &locator : NULL, time, is_new);
	return ret->file ? 0 : -ENOMEM;
}

static void look_at(const struct process *process, uint32_t tid, const struct mapping *mapping)
{
	if (mapping->file)
		mapped_file_look(mapping->file, &(struct locator){ process->pid, tid,
								   mapping->start, mapping->end });
}

void process_want_files(struct process *process, uint32_t tid)
{
	if (process->wants_files)
		return;
	process->wants_files = true;
	for (size_t i = 0; process->space && i < process->space->mappings.count; i++)
		look_at(process, tid, &process->space->mappings.items[i]);
}

struct module *process_jit_module(struct process *process)
{
	struct processes *table = process->table;

	if (!process->jit) {
		process->jit = jit_module_new(table->modules, process->pid, process->born);
		if (process->jit && process->retired)
			jit_module_end(process->jit);
	}
	return process->jit ? process->jit : table->modules->jit;
}

bool path_is_jitdump(const char *path)
{
	return fnmatch("jit-[0-9]*.dump", path_name(path), 0) == 0;
}

/* Looks at a new mapping for signs of a JIT, while the process can still be asked about it. */
static void watch_for_jit(struct process *process, const struct mapping *mapping)
{
	struct locator locator = { process->pid, process->pid, mapping->start, mapping->end };
	const struct mapped_file *file = mapping->file;

	if (!file && mapping->start <= INT64_MAX) /* every process has [vsyscall] */
		process_jit_module(process);
	else if (file && path_is_jitdump(file->path))
		jit_module_add_dump(process_jit_module(process), &locator, &file->id, file->path);
}

void process_map(struct process *process, struct mapping mapping)
{
	watch_for_jit(process, &mapping);
	if (process->wants_files) /* it may be a parent's */
		look_at(process, process->pid, &mapping);
	if (space_insert(&process->space, mapping, process->table->generation) > 0)
		process_tell_changed(process);
}
