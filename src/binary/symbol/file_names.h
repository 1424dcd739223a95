/* Every source of names for one ELF file, and the choice between them. symbols.h has the rules. */
#pragma once

#include "binary/symbol/debug_info.h"
#include "binary/symbol/debug_link.h"
#include "binary/symbol/demangle.h"
#include "binary/symbol/symtab.h"
#include "binary/symbol/unnamed.h"
#include "binary/unwind/gopclntab.h"

struct file_names {
	struct layout layout;
	unsigned sources;
	bool has_ada;
	struct symtab functions;
	struct symtab stubs;
	struct unnamed unnamed;
	struct gopclntab *go;	       /* or NULL */
	struct debug_info *debug_info; /* or NULL */
	struct debug_link wanted;
};

/* `names` must be zeroed, and needs releasing even after a failure. */
int file_names_read(struct file_names *names, int fd);
int file_names_supply(struct file_names *names, int fd);
void file_names_release(struct file_names *names);

/*
 * Nothing is demangled yet: a line has a linker's name, a name from the source, or both. Returns
 * how the names are spelled.
 */
enum name_dialect file_names_find(struct file_names *names, uint64_t offset,
				  struct symbol_answer *answer);
size_t file_names_footprint(const struct file_names *names);
