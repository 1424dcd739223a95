/*
 * GCC gives no linker's name to a C++ function that has no linkage: a static one, a lambda, one in
 * an unnamed namespace, or a template over any of these. Its own name is a bare `operator()`, so
 * its scopes are spelled from the entries around its declaration, as the demangler spells them.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/hashmap.h"

/* An attribute's text, looked for in the entry's declaration too; NULL if it has none. */
typedef const char *entry_text(const void *context, Dwarf_Die *entry, unsigned attribute);

struct qualified_names {
	entry_text *text;
	const void *context;
	struct hashmap known; /* by declaration: finding what encloses one is slow */
	size_t size;	      /* in bytes, roughly */
};

struct qualified_names qualified_names_with(entry_text *text, const void *context);
/* A function's name with its scopes, or NULL. It lasts until the names are cleared. */
const char *qualified_name(struct qualified_names *names, Dwarf_Die *function);
void qualified_names_clear(struct qualified_names *names);
