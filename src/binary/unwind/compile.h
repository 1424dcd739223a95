/* Compiles everything that a file says about unwinding into one table. Runs in a worker. */
#pragma once

#include "binary/elf/binary.h"

enum unwind_source {
	UNWIND_EH_FRAME,
	UNWIND_GO,
	UNWIND_DEBUG_FRAME,
	UNWIND_V8,
	UNWIND_STUBS, /* made up from the code */
	UNWIND_SOURCES,
};

/*
 * Writes the table to `out`, which must be empty. Code of which the file says nothing, or nothing
 * sound, is left RULE_UNREAD, for patch.h. Only a foreign machine (-EOPNOTSUPP), a table beyond
 * TABLE_MAX_BYTES (-EFBIG) and a lack of memory are failures. `ret_bytes`, unless NULL, counts
 * the bytes of code to which each source was the first to give a rule.
 */
int unwind_compile(const struct binary *binary, struct buffer *out,
		   uint64_t ret_bytes[UNWIND_SOURCES]);
