/* Follows the file in which a runtime lists the code that it generates: a perf map or a jitdump. */
#pragma once

#include <sys/stat.h>

#include "binary/symbol/lines.h"
#include "runtime/perfmap/jit_names.h"

/* A zeroed one has read nothing. jit_names_release() frees it. */
struct jit {
	struct jit_names names;
	struct lines_position position;
	struct stat status;   /* of the file, when it was last read */
	uint64_t fingerprint; /* of the bytes before the position */
};

/*
 * Reads what the file has gained, or all of it if it was rewritten or replaced. Returns 1 if it
 * stopped at its limit for one call, and 0 at the end. A damaged jitdump gives -EBADMSG, and keeps
 * the names before the damage.
 */
int jit_update(struct jit *jit, int fd);
