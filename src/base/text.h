/* Text that came from files, processes or users. */
#pragma once

#include <string.h>

#include "base/macros.h"

/* Replaces, in place, each byte of invalid UTF-8 or of a control character with '?'. */
void text_clean(char *text, size_t size);

/* Writes a code point as UTF-8, and returns how many bytes that took. */
#define TEXT_MAX_ENCODED 4
size_t text_encode(uint32_t point, char to[static TEXT_MAX_ENCODED]);

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if the text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
	if (*prefix && *text != *prefix) /* spares most calls */
		return NULL;
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && text_equal(text + length - strlen(suffix), suffix);
}

/* The last component of a path. */
static inline const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
