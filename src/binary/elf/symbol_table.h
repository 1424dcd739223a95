/* A file's .symtab, with its strings. */
#pragma once

#include "binary/elf/section.h"

struct symbol_table {
	struct section symbols;
	struct section strings;
	size_t symbol_size;
	size_t count;
};

/* One that is missing or damaged is left empty. `elf` may be NULL, and must outlive the result. */
void symbol_table_read(Elf *elf, struct symbol_table *ret);
void symbol_table_release(struct symbol_table *table);
/* Gives a symbol below `count`, and returns its name, or "". */
const char *symbol_table_get(const struct symbol_table *table, size_t index, GElf_Sym *ret);

/* `size` is that of an Elf32_Sym or of an Elf64_Sym. */
GElf_Sym symbol_decode(const uint8_t *bytes, size_t size);
