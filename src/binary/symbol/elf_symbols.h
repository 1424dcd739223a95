/* The functions in ELF symbol tables. A damaged table adds what it can; only memory can fail. */
#pragma once

#include "binary/elf/dynamic.h"
#include "binary/symbol/symtab.h"

/* Adds .symtab. `elf` may be NULL, or a debug file, whose code sections hold no bytes. */
int elf_symbols_add_static(Elf *elf, struct symtab *out);
int elf_symbols_add_dynamic(const struct dynamic *dynamic, struct symtab *out);
