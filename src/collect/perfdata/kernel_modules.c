#include "collect/perfdata/kernel_modules.h"

#include "base/text.h"
#include "format/perf_names.h"

#define MAX_MODULES 4096

void kernel_modules_release(struct kernel_modules *modules)
{
	for (size_t i = 0; i < modules->list.count; i++)
		free(modules->list.items[i].path);
	free(modules->list.items);
}

int kernel_modules_add(struct kernel_modules *modules, const struct mmap_event *mmap)
{
	if (perf_mapping_kind(mmap->path) != FRAME_KERNEL || text_after(mmap->path, "[kernel") ||
	    text_after(path_name(mmap->path), "vmlinux") || modules->list.count == MAX_MODULES)
		return 0;

	struct kernel_module module = { mmap->start, mmap->end, strdup(mmap->path) };

	if (!module.path || array_push(&modules->list, module) < 0) {
		free(module.path);
		return -ENOMEM;
	}
	return 0;
}

/*
 * It is the module's number, from 1. perf gives a module the size of its code and data together,
 * though they may lie apart, so ranges overlap, and the one that starts nearest is the true one.
 */
uint64_t kernel_modules_stand_in(const struct kernel_modules *modules, uint64_t address)
{
	const struct kernel_module *list = modules->list.items;
	size_t found = 0;

	for (size_t i = 0; i < modules->list.count; i++)
		if (address >= list[i].start && address < list[i].end &&
		    (!found || list[i].start >= list[found - 1].start))
			found = i + 1;
	return found;
}

const char *kernel_modules_path(const struct kernel_modules *modules, uint64_t address)
{
	uint64_t number = address <= modules->list.count
				  ? address
				  : kernel_modules_stand_in(modules, address);

	return number ? modules->list.items[number - 1].path : NULL;
}
