/* Where a recording says that the kernel's modules were. A zeroed list is empty. */
#pragma once

#include "base/array.h"
#include "collect/event/event.h"

struct kernel_modules {
	ARRAY(struct kernel_module {
		uint64_t start;
		uint64_t end;
		char *path;
	})
	list;
};

void kernel_modules_release(struct kernel_modules *modules);
/* Takes note of one of the kernel's mappings, if it is a module's. Returns 0 or -ENOMEM. */
int kernel_modules_add(struct kernel_modules *modules, const struct mmap_event *mmap);

/* The path of the module that holds an address or a stand-in; or NULL. */
const char *kernel_modules_path(const struct kernel_modules *modules, uint64_t address);
/* An address that no kernel has a name for, and that still tells the module; 0 outside them all. */
uint64_t kernel_modules_stand_in(const struct kernel_modules *modules, uint64_t address);
