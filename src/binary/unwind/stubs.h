/*
 * Rows for the code that linkers, start-up files and C libraries leave without CFI. A rule is made
 * up only where the instructions prove it. Each function lays its own layers, so call them last.
 */
#pragma once

#include "binary/elf/binary.h"
#include "binary/unwind/rows.h"

/* Each returns 0 or -ENOMEM. */
int stubs_lay_plts(const struct binary *binary, struct rows *rows);
/* The return from a signal handler, and the first instructions of threads and of contexts. */
int stubs_lay_libc(const struct binary *binary, struct rows *rows);

/* The stub at the entry point of a program or a loader, which is a root. */
void stubs_lay_entry(const struct binary *binary, struct rows *rows);
