/* A fast hash of bytes, keyed afresh in each process so that input cannot be built to collide. */
#pragma once

#include "base/macros.h"

uint64_t hash_bytes(const void *data, size_t size);
