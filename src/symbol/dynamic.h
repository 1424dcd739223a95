/* A file's dynamic symbols, found as the loader finds them: without section headers. */
#pragma once

#include "elf/binary.h"

struct dynamic {
	const struct binary *binary;
	uint64_t symbols_address;
	size_t count; /* as far as the hash table tells: imports may lie beyond */
	struct buffer symbols;
	struct buffer versions;
	struct buffer strings; /* ends in a NUL, unless it is empty */
};

struct dynamic_symbol {
	GElf_Sym symbol;
	const char *name; /* lasts as long as the `struct dynamic` */
	bool obsolete;	  /* not the default version of its name */
};

/* Whatever is missing or damaged is left empty. `binary` must outlive the result. */
void dynamic_read(const struct binary *binary, struct dynamic *ret);
void dynamic_release(struct dynamic *dynamic);
/* Returns false if there is no such symbol. */
bool dynamic_get(const struct dynamic *dynamic, size_t index, struct dynamic_symbol *ret);
