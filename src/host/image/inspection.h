/* What the profiler would make of one file, as text for people. */
#pragma once

#include <stdbool.h>

/*
 * Prints the file's identity, sources of names and unwind coverage, or else its unwind rows, on
 * standard output. It parses the file in this process, so confine() that first. Logs its errors.
 */
int inspection_print(const char *path, int fd, bool lists_rows);
