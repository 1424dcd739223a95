/* What is known about one address. */
#pragma once

#include "base/macros.h"

#define SYMBOLS_MAX_INLINED 64 /* a longer chain loses its innermost functions */

/* The strings last until the next call on the same `struct symbols`. They are not cleaned. */
struct symbol_line {
	const char *name;	 /* for people */
	const char *system_name; /* as the linker knows it, or NULL if that is the same */
	const char *file;	 /* or NULL */
	uint32_t line;		 /* or 0 */
};

struct symbol_answer {
	/* Safe to publish: the ELF address, or a stand-in that hides where the kernel is. */
	uint64_t address;
	size_t count; /* 0: no name. More than 1: inlined functions, innermost first */
	struct symbol_line lines[SYMBOLS_MAX_INLINED];
};
