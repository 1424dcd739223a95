/* What is known about one address. */
#pragma once

#include "base/macros.h"

#define SYMBOLS_MAX_INLINED 64 /* a longer chain loses its innermost functions */

/* The strings last until the next answer from the same source. They are not cleaned. */
struct symbol_line {
	const char *name;	 /* for people */
	const char *system_name; /* as the linker knows it, or NULL if that is the same */
	const char *file;	 /* or NULL */
	uint32_t line;		 /* or 0 */
	uint32_t start_line;	 /* of the function, if it is Go's or an interpreter's; or 0 */
};

struct symbol_answer {
	/* Safe to publish: the ELF address, or a stand-in that hides where the kernel is. */
	uint64_t address;
	uint64_t extent;  /* the same lines hold for at least so many bytes from here on */
	bool is_fleeting; /* other code may come to lie at this place */
	size_t count;	  /* 0: no name. More than 1: inlined functions, innermost first */
	struct symbol_line lines[SYMBOLS_MAX_INLINED];
};

/* Notes that the answer may be another from `address` on, if that lies ahead. */
static inline void answer_ends_at(struct symbol_answer *answer, uint64_t address)
{
	if (address > answer->address)
		answer->extent = MIN(answer->extent, address - answer->address);
}

/* An answer for one byte, with only a linker's name, or none if that is NULL. */
static inline void answer_with_name(struct symbol_answer *answer, uint64_t address,
				    const char *name)
{
	answer->address = address;
	answer->extent = 1;
	answer->is_fleeting = false;
	answer->count = name != NULL;
	answer->lines[0] = (struct symbol_line){ .system_name = name };
}
