#include "runtime/table.h"

#include "runtime/hotspot/hotspot.h"
#include "runtime/kernel/kernel.h"
#include "runtime/native/native.h"
#include "runtime/perfmap/perfmap.h"
#include "runtime/php/php.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/v8.h"

const struct runtime *const runtime_table[RUNTIMES] = {
	[RUNTIME_NATIVE] = &native_runtime,	[RUNTIME_KERNEL] = &kernel_runtime,
	[RUNTIME_PERF_MAP] = &perf_map_runtime, [RUNTIME_PYTHON] = &python_runtime,
	[RUNTIME_PHP] = &php_runtime,		[RUNTIME_RUBY] = &ruby_runtime,
	[RUNTIME_JVM] = &hotspot_runtime,	[RUNTIME_V8] = &v8_runtime,
};
