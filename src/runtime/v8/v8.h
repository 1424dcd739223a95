/* V8, whose frames lie on the native stack. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime v8_runtime;
