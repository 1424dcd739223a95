/*
 * Shared libraries that are loaded only once an option asks for them. The one executable is also
 * `record` and every helper, and none of those should pay for TLS and its dozens of libraries.
 *
 * List the functions once, in a macro that applies its argument to each prefix and name:
 *
 *	#define FUNCTIONS(each) each(curl_, easy_init) each(curl_, easy_perform)
 *	static struct { FUNCTIONS(LIBRARY_POINTER) } curl;
 *	#define SYMBOL(prefix, name) { #prefix #name, &curl.name },
 */
#pragma once

#include "base/macros.h"

/* A member with the type that the library's own header gives the function. */
#define LIBRARY_POINTER(prefix, name) __typeof__(prefix##name) *(name);

struct library_symbol {
	const char *name; /* NULL ends a list */
	void *pointer;	  /* to the pointer that is to be set */
};

/* Loads the library for good. Returns NULL, or the loader's words for what went wrong. */
const char *library_load(const char *soname, const struct library_symbol *symbols);
