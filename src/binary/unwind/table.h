/* Unwind tables in user space. bpf/table.h defines the format. */
#pragma once

#include "base/macros.h"
#include "bpf/table.h"

/* A view of a table. `size` is in bytes and a multiple of 8; the words are 8-byte aligned. */
struct table {
	const uint32_t *words;
	size_t size;
};

/* Checks a table that came from a worker: its sizes, its order, every index and every rule. */
bool table_valid(struct table table);

/* The rule for the code at a file offset. Safe on any bytes; right on valid ones. */
struct rule table_find(struct table table, uint64_t offset);

/* The rest is for valid tables only. */
static inline const struct table_header *table_header(struct table table)
{
	return (const void *)table.words;
}

/* One row: the file offsets [start, end) and their rule. */
struct table_span {
	uint64_t start;
	uint64_t end;
	struct rule rule;
	uint32_t row; /* of the next span */
	uint32_t page;
};

/* Moves to the next row, or from a zeroed span to the first. Returns false after the last. */
bool table_next_span(struct table table, struct table_span *span);
