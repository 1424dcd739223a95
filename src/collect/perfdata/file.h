/* The file form of a recording, whose header lies before and after its records. */
#pragma once

#include "collect/perfdata/header.h"

/*
 * Copies what is left of a pipe, after the `head` that has been read from it, to a file without a
 * name, so that its end can be read first. `fd` may be -1. Returns the descriptor.
 */
int perf_file_spool(int fd, const struct buffer *head);

/*
 * Reads the counters and the features, and says where the records are. Returns 0, or 1 if some
 * features are missing or damaged. Fails with -ENODATA if the file ends before its counters do,
 * and otherwise as perf_header_add_counter() does.
 */
int perf_file_read_header(int fd, struct perf_header *header, struct perf_section *ret_data);
