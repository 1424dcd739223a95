/* How one file refers to another that holds its debug information. */
#pragma once

#include <limits.h>

#include "binary/elf/binary.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define DEBUG_LINK_MAX_FILES 256 /* that one program's links are followed to */

enum debug_link_kind {
	DEBUG_LINK_NONE,
	DEBUG_LINK_SEPARATE, /* from a stripped file to what was stripped from it */
	DEBUG_LINK_SHARED,   /* from DWARF to the part that dwz moved out of it */
	DEBUG_LINK_SPLIT,    /* from skeleton units to a .dwp, or to any of their .dwo files */
};

/* Plain data, to be sent to whoever can open files. `name` is the untrusted file's own text. */
struct debug_link {
	uint32_t kind;
	uint32_t crc; /* of a separate file, if it has a name; split: the files taken so far */
	char build_id[BUILD_ID_TEXT_SIZE]; /* of the file wanted, in hexadecimal; or "" */
	char name[PATH_MAX]; /* separate: a file name; shared: a path; split: lines of paths */
};

/* Both give a link of no kind if nothing would identify the other file. */
void debug_link_to_separate(const struct binary *binary, struct debug_link *ret);
void debug_link_to_shared(const struct binary *binary, struct debug_link *ret);

/* The link in as few bytes as it needs; none, if it is of no kind. */
void debug_link_write(const struct debug_link *link, struct buffer *out);
/* Any bytes give a link of some valid kind, whose strings end. */
void debug_link_read(struct reader bytes, struct debug_link *ret);

/* Whether `candidate` is the file meant: by build ID, or for want of one by checksum. */
bool debug_link_matches(const struct debug_link *link, const struct binary *candidate);

/* A result other than 0 ends the search. */
typedef int debug_path_visitor(const char *path, void *data);

/*
 * Visits the paths at which the file may be, likeliest first, as gdb would. `origin` is the path of
 * the file that has the link, and `directory` is DEBUG_DIRECTORY or its like. The link is not
 * trusted to be well formed. The paths may hold "..": resolve them inside the process's root.
 */
int debug_link_search(const struct debug_link *link, const char *origin, const char *directory,
		      debug_path_visitor *visit, void *data);
