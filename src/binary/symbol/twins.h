/*
 * Compilers and linkers fold functions with the same code into one, and nothing then tells which
 * of them a sample is in. Such code is named after all of them: `first [or] second`.
 */
#pragma once

#include <gelf.h>

#include "binary/symbol/symtab.h"

/* The functions of one symbol table that could have been folded. */
struct twins {
	bool linker_folds;
	ARRAY(struct symbol) candidates;
};

/* `elf` may be NULL. */
struct twins twins_of(Elf *elf);
/* Takes a function that has a size. Its name is borrowed. */
int twins_consider(struct twins *twins, struct symbol function);
/* Adds a symbol for each piece of code that several functions share. Fails as symtab_add() does. */
int twins_add_to(struct twins *twins, struct symtab *out);
void twins_release(struct twins *twins);

/*
 * Whether a symbol stands for functions that differ in more than template arguments. Debug
 * information then has the lines and inlined calls of any one of them, and is not to be shown.
 */
bool twins_are_unrelated(const char *symbol);
