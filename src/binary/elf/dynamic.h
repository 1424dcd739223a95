/* What a file asks of the dynamic loader, and offers it. Found through PT_DYNAMIC, not sections. */
#pragma once

#include "binary/elf/binary.h"

/* The value of the first entry with a tag, or 0. */
uint64_t dynamic_value(const struct binary *binary, int64_t tag);

/* Whether the file's DT_SONAME starts with a short prefix. */
bool dynamic_name_starts_with(const struct binary *binary, const char *prefix);

/* As binary_read_at(), but with a 64-bit file's pointers as if it were loaded at 0. */
int dynamic_read_relocated(const struct binary *binary, uint64_t address, uint64_t size,
			   struct buffer *out);

/* The dynamic symbols. */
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
