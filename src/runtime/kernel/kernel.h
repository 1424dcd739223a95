/* The kernel, its modules and its BPF programs, named by /proc/kallsyms. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime kernel_runtime;
