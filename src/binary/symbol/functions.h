/*
 * Where a file's functions begin and end. A probe replaces the first byte of one, so unlike
 * symbols.h this guesses nothing: it gives only what a symbol table calls a function, with a size.
 */
#pragma once

#include "binary/elf/binary.h"

/* Bytes of the file. */
struct function_extent {
	uint64_t offset;
	uint64_t size;
};

/*
 * Appends the functions with a name, or an alias, that matches `glob`: as the linker spells it, or
 * demangled in short or in full. They come in no order, and some more than once.
 */
void functions_list(const struct binary *binary, const char *glob, struct buffer *out);
