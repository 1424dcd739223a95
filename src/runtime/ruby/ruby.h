/* Ruby's functions, which bpf/runtime/ruby.h finds and describes. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime ruby_runtime;
