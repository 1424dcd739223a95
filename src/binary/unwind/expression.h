/* DWARF expressions, reduced to the one shape that rules can hold. */
#pragma once

#include "base/reader.h"
#include "bpf/table.h"

/*
 * base + offset + 8 * index, or with `is_loaded`, *(base + offset + 8 * index) + addend. A register
 * that takes no part is FROM_NOWHERE. Numbers are in two's complement, and wrap.
 */
struct formula {
	uint64_t offset;
	uint64_t addend;
	uint8_t base;
	uint8_t index;
	bool is_loaded;
};

static inline struct formula formula_sum(uint8_t base, uint64_t offset)
{
	return (struct formula){ .base = base, .index = FROM_NOWHERE, .offset = offset };
}

/* What an expression of any other shape becomes. No rule can use it, since it has no base. */
#define FORMULA_UNKNOWN formula_sum(FROM_NOWHERE, 0)

/* A register's expression starts with the CFA on its stack; the CFA's own starts with nothing. */
struct formula expression_reduce(struct reader code, bool starts_with_cfa);

/*
 * GNU ld and gold describe a whole PLT at once: CFA = sp + 8, and 8 more once the entry has pushed
 * its number. Returns how far into an entry that is, or 0 for another expression.
 */
#define PLT_ENTRY_SIZE 16
unsigned expression_plt_push(struct reader code);
