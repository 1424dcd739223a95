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
