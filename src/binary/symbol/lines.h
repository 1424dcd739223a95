/* Reads a text file line by line, with pread and in fixed memory, also while the file grows. */
#pragma once

#include "base/macros.h"

#define LINES_MAX_LENGTH (64 * KIB) /* a longer line is skipped */

struct lines_position {
	uint64_t offset;
	bool skipping; /* in the middle of a line that is too long */
};

/* `line` has no line end, and may be changed. A result other than 0 stops the reading. */
typedef int line_visitor(char *line, void *data);

/*
 * Visits each line from `position` on, and moves it past them. Stops at the first line that starts
 * at or after the offset `limit`. A last line without an end is visited, but not moved past: it may
 * yet grow.
 */
int lines_read(int fd, struct lines_position *position, uint64_t limit, line_visitor *visit,
	       void *data);

/* Steps over blanks and a hexadecimal number, with or without 0x, that a blank must follow. */
bool line_take_hex(char **line, uint64_t *ret);
