/* Code in ELF files. A place is an offset in the file. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime native_runtime;
