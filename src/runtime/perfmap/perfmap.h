/* Generated code that its process lists in a perf map or a jitdump. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime perf_map_runtime;
