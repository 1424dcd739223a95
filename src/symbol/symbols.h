/* Names for the code of one file, or of the running kernel. Runs in a worker. */
#pragma once

#include "symbol/demangle.h"

#define SYMBOLS_MAX_INLINED 64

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

struct symbols;

/* Both borrow `fd` for the call alone. The second reads the text of /proc/kallsyms from it. */
int symbols_from_elf(int fd, struct symbols **ret);
int symbols_from_kallsyms(int fd, struct symbols **ret);
void symbols_free(struct symbols *symbols);
DEFINE_CLEANUP(struct symbols *, symbols_free)

/* Short, until this is called. */
void symbols_set_demangling(struct symbols *symbols, enum demangle_style style);
/* Whether these are the kernel's, and it hides their addresses. Every place is then `[kernel]`. */
bool symbols_hidden(const struct symbols *symbols);

/* `place` is an offset in the file, or a kernel address. */
void symbols_find(struct symbols *symbols, uint64_t place, struct symbol_answer *ret);
/* Roughly the memory held, in bytes. */
size_t symbols_footprint(const struct symbols *symbols);
