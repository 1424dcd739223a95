/* Every runtime. */
#pragma once

#include "runtime/runtime.h"

enum runtime_id {
	RUNTIME_NATIVE,
	RUNTIME_KERNEL,
	RUNTIME_PERF_MAP,
	RUNTIME_PYTHON,
	RUNTIME_PHP,
	RUNTIME_RUBY,
	RUNTIME_JVM,
	RUNTIME_V8,
	RUNTIMES,
};

extern const struct runtime *const runtime_table[RUNTIMES];
