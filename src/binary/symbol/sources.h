/* Where the names of an ELF file can come from. */
#pragma once

#include "base/macros.h"

/* One file's DWARF is left unread if it would take more memory than this. */
#define SYMBOLS_MAX_DWARF (256 * MIB)

enum symbol_source {
	SYMBOLS_DYNSYM = 1 << 0,
	SYMBOLS_SYMTAB = 1 << 1,
	SYMBOLS_MINI_DEBUG = 1 << 2,
	SYMBOLS_DWARF = 1 << 3,
	SYMBOLS_GO = 1 << 4,
	SYMBOLS_CUT_SHORT = 1 << 5, /* no source: one was left out for want of memory */
};
