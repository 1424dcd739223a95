/* The slow part of the hook: mapping the counters' file, and adding records to it. */
#pragma once

#include "collect/count/counters.h"

/* Makes the file if it is missing or empty. NULL if `path` is, or if that is some other file. */
struct counters *counters_map(const char *path, uint32_t *ret_cpu_count);
void counters_unmap(struct counters *counters, uint32_t cpu_count);

/* The site of a function. `era` must change whenever a library has been unloaded. */
uint32_t site_at(struct counters *counters, uintptr_t address, unsigned era);
