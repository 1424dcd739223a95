/* PHP's functions, which bpf/runtime/php.h finds and describes. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime php_runtime;
