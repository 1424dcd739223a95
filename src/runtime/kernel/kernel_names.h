/* The name worker's copy of /proc/kallsyms, and when to read it again. */
#pragma once

#include "base/reader.h"
#include "binary/symbol/symbols.h"

/*
 * Lends symbols that are fresh enough for these addresses. `version` changes when a new BPF program
 * is sampled. Fails with -EBADF if the file must be read, and `file` is -1.
 */
int kernel_names_get(int file, uint32_t version, struct reader addresses, struct symbols **ret);
