/* Linkers' names as people write them: C++, both of Rust's schemes, D, Ada, and Go's generics. */
#pragma once

#include "base/buffer.h"

enum demangle_style {
	DEMANGLE_SHORT, /* without parameters, template arguments or hashes */
	DEMANGLE_FULL,
	DEMANGLE_NONE,
};

/* Names that cannot be told from C's by their spelling. */
enum name_dialect {
	DIALECT_PLAIN,
	DIALECT_GO,
	DIALECT_ADA,
};

/*
 * Replaces the contents of `out` with the readable form of `name`, and returns it. Returns `name`
 * itself if it has no other form.
 */
const char *demangle(const char *name, enum demangle_style style, struct buffer *out);
/* The same for a name as the source spells it, such as `swap<int>`: it can only be shortened. */
const char *demangle_source_name(const char *name, enum demangle_style style, struct buffer *out);
/* The same for a Go name, whose type arguments become `[...]`, as in Go's own tracebacks. */
const char *demangle_go_name(const char *name, enum demangle_style style, struct buffer *out);
/* The same in a file with Ada, where `shop__total` is `shop.total`. */
const char *demangle_ada_name(const char *name, enum demangle_style style, struct buffer *out);
