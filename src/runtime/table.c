#include "runtime/table.h"

#include "runtime/kernel/kernel.h"
#include "runtime/native/native.h"
#include "runtime/perfmap/perfmap.h"

const struct runtime *const runtime_table[RUNTIMES] = {
	[RUNTIME_NATIVE] = &native_runtime,
	[RUNTIME_KERNEL] = &kernel_runtime,
	[RUNTIME_PERF_MAP] = &perf_map_runtime,
};
