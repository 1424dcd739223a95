/* Compiles everything that a file says about unwinding into one table. Runs in a worker. */
#pragma once

#include "elf/binary.h"

/*
 * Writes the table to `out`, which must be empty. A file with little or broken information gets a
 * table with gaps: only a foreign machine (-EOPNOTSUPP), a table beyond TABLE_MAX_BYTES (-EFBIG)
 * and a lack of memory are failures.
 */
int unwind_compile(const struct binary *binary, struct buffer *out);
