/*
 * An index of names is made of parts. A part has the finished answers for every place in one run of
 * places, and refers to nothing outside itself, so it can be compiled, sent and stored alone:
 *
 *	part_header, part_row..., part_line..., text
 *
 * Lines form a tree, each pointing at the one that it was inlined into, and no line is there twice.
 */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "binary/symbol/answer.h"

#define PART_MAX_NAME 4096 /* longer ones are cut */

struct part_header {
	uint64_t start;
	uint64_t address; /* of the answer for `start` */
	uint32_t size;
	uint32_t is_fleeting;
	uint32_t row_count;
	uint32_t line_count;
	uint64_t text_size;
};

/* Lines are numbered from 1, and 0 is none. A row lasts until the next. */
struct part_row {
	uint32_t offset; /* from the start */
	uint32_t line;	 /* the innermost */
};

struct part_line {
	uint32_t name; /* these three are offsets in the text, which starts with "" for none */
	uint32_t system_name;
	uint32_t file;
	uint32_t number;
	uint32_t start_line;
	uint32_t caller; /* an earlier line */
};

/* A view of a valid part. */
struct part {
	struct part_header header;
	struct reader bytes; /* all of it */
	struct reader rows;
	struct reader lines;
	const char *text;
};

typedef void place_finder(void *context, uint64_t place, struct symbol_answer *ret);

/* Appends the part for `size` places. One that would pass a megabyte ends early, and says so. */
int part_compile(place_finder *find, void *context, uint64_t start, uint32_t size,
		 struct buffer *out, uint32_t *ret_size);

/* Steps over one part in untrusted bytes. Returns false if it is not valid. */
bool part_read(struct reader *bytes, struct part *ret);
/* The place must lie in the part. The strings are the part's. */
void part_find(const struct part *part, uint64_t place, struct symbol_answer *ret);

static inline bool part_has(const struct part *part, uint64_t place)
{
	return place - part->header.start < part->header.size;
}
