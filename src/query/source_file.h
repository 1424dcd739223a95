/* A file of source code, by line. Its path comes from a profile, and so may lead to anything. */
#pragma once

#include "base/array.h"

/* Starts zeroed, and has no lines after a failure. */
struct source_file {
	char *text;
	ARRAY(const char *) lines;
};

struct source_line {
	char text[512];
};

/* Below `folder`, if it is not NULL, the longest tail of `path` that is there comes first. */
int source_file_load(struct source_file *file, const char *path, const char *folder);
/* Counted from 1. It is clean, has spaces for tabs, and is empty if there is no such line. */
struct source_line source_file_line(const struct source_file *file, size_t number);
void source_file_release(struct source_file *file);
