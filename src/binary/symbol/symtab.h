/*
 * Named ranges of addresses, from any source of symbols. Add them in any order, aliases and
 * overlaps included, and finish once; what is left is 16 bytes and a name for each range.
 */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#define SYMTAB_MAX_NAME (16 * KIB) /* longer ones are cut */
#define SYMTAB_OR " [or] "	   /* joins the names of functions that share their code */

/* A symbol without flags is a global function. */
enum symbol_flag {
	SYMBOL_WEAK = 1 << 0,
	SYMBOL_OBSOLETE = 1 << 1, /* a version that new programs cannot link to */
	SYMBOL_LOCAL = 1 << 2,
	/* Its size is an upper bound: it ends at the next symbol, and yields to a sized one. */
	SYMBOL_UNSIZED = 1 << 3,
};

struct symbol {
	uint64_t start;
	uint64_t size;
	const char *name; /* "" names nothing, but ends an unsized symbol */
	size_t name_length;
	unsigned flags;
};

struct symtab_range {
	uint64_t start;
	uint32_t size;
	uint32_t name : 28; /* an offset in `names` */
	uint32_t flags : 4;
};

/* A zeroed symtab is empty. */
struct symtab {
	ARRAY(struct symtab_range) ranges; /* once finished: in order, and disjoint */
	struct buffer names;
};

/* Copies the name. Fails with -E2BIG when the table is full. */
int symtab_add(struct symtab *symtab, struct symbol symbol);
/* Adds the ranges of another table, as far as there is room. */
int symtab_add_all(struct symtab *symtab, const struct symtab *other);
/* Keeps the most public of aliases, unless one names them all, and the innermost of nested symbols.
 */
int symtab_finish(struct symtab *symtab);
/* The range of a finished table that holds an address, or NULL. */
const struct symtab_range *symtab_find(const struct symtab *symtab, uint64_t address);
/* The name of that range, or NULL. */
const char *symtab_name_at(const struct symtab *symtab, uint64_t address);
/* The first address above this one at which a range starts or ends; or UINT64_MAX. */
uint64_t symtab_next_edge(const struct symtab *symtab, uint64_t address);
size_t symtab_footprint(const struct symtab *symtab);
/* Frees everything and leaves the table empty. */
void symtab_release(struct symtab *symtab);

static inline const char *symtab_name(const struct symtab *symtab, const struct symtab_range *range)
{
	return (const char *)symtab->names.data + range->name;
}
