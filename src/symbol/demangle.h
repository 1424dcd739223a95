/* Linkers' names as people write them: C++, and both of Rust's schemes. */
#pragma once

#include "base/buffer.h"

enum demangle_style {
	DEMANGLE_SHORT, /* without parameters, template arguments or hashes */
	DEMANGLE_FULL,
	DEMANGLE_NONE,
};

/*
 * Replaces the contents of `out` with the readable form of `name`, and returns it. Returns `name`
 * itself if it has no other form.
 */
const char *demangle(const char *name, enum demangle_style style, struct buffer *out);
