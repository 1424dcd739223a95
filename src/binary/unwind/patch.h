/*
 * A table is compiled with the code that has no unwind information left RULE_UNREAD. When a walk
 * comes to such code, a worker derives a patch for that part, and the table's owner splices it in.
 */
#pragma once

#include "binary/elf/binary.h"
#include "binary/unwind/table.h"

/* File offsets. */
struct patch_range {
	uint64_t start;
	uint64_t end;
};

/* The part to derive, for an offset whose rule is RULE_UNREAD in a valid table. */
struct patch_range patch_range_at(struct table table, uint64_t offset);

/* Appends a table with the rows of that part. Runs in a worker. Returns 0, -ERANGE or -ENOMEM. */
int patch_derive(const struct binary *binary, struct patch_range range, struct buffer *out);

/*
 * Writes the table to `out`, which must be empty, with the patch's rules throughout the range.
 * Both must be valid; a patch without words has no rules. Returns 0, -ENOMEM, -EFBIG, or -EBADMSG
 * if the patch has a rule that is not a derived one, or the range is not the table's.
 */
int patch_splice(struct table table, struct patch_range range, struct table patch,
		 struct buffer *out);
