/* Gets the kernel's list of its code to the worker. */
#pragma once

#include "host/image/batch.h"

extern const struct supplier kallsyms_supplier;
