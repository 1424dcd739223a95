/*
 * The CPU profile of gperftools, in words of the profiled machine: a header with the period, then
 * a count, a depth and that many addresses for each stack, then an end mark. A copy of
 * /proc/self/maps follows. It has neither names nor build IDs.
 */
#pragma once

#include "format/input.h"

struct gperftools_build_id {
	char text[41]; /* hexadecimal; empty if unknown */
};

/* The build ID of the file that was mapped from `path`, by which its code can be named later. */
typedef struct gperftools_build_id gperftools_identify(const struct input *input, const char *path,
						       uint64_t inode);

bool gperftools_recognise(const uint8_t *head, size_t size);
/* Asks `identify` once about each mapping of a file that has samples. */
int gperftools_read(struct input *input, gperftools_identify *identify);
