/* MiniDebugInfo: the symbols that .dynsym lacks, as a small ELF file in .gnu_debugdata. */
#pragma once

#include "binary/elf/binary.h"
#include "binary/symbol/symtab.h"

/* Adds nothing if the section is missing or damaged. */
int mini_debug_add_symbols(const struct binary *binary, struct symtab *out);
