#include "host/process/runtime.h"

#include <fnmatch.h>

#include "base/text.h"
#include "host/image/jit.h"

struct module *process_jit_module(struct process *process)
{
	struct processes *table = process->table;

	if (!process->jit) {
		process->jit =
			jit_module_new(table->modules, process->pid, table->live, process->born);
		if (process->jit && process->retired)
			jit_module_end(process->jit);
	}
	return process->jit ? process->jit : table->modules->jit;
}

bool path_is_jitdump(const char *path)
{
	return fnmatch("jit-[0-9]*.dump", path_name(path), 0) == 0;
}

void process_watch_for_jit(struct process *process, const struct mapping *mapping)
{
	struct locator locator = { process->pid, process->pid, mapping->start, mapping->end };
	const struct mapped_file *file = mapping->file;

	if (!file && mapping->start <= INT64_MAX) /* every process has [vsyscall] */
		process_jit_module(process);
	else if (file && path_is_jitdump(file->path))
		jit_module_add_dump(process_jit_module(process), &locator, &file->id, file->path);
}
