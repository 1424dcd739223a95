/* CPython's functions, which bpf/runtime/python.h finds and describes. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime python_runtime;
