/*
 * The executable mappings of a process at one moment. A space is shared and copied on write, so a
 * fork costs nothing, and a sample that must wait keeps the mappings of its own time.
 */
#pragma once

#include "host/file/mapped_file.h"

#define MAX_MAPPINGS 16384

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;	  /* of `start`, in the file */
	struct mapped_file *file; /* NULL for anonymous memory */
	uint64_t since;		  /* it says nothing about earlier samples */
	uint64_t replaced;	  /* generations before this one saw other code here */
	uint64_t covered_at;	  /* by anonymous memory, which no survey has seen yet; or 0 */
	bool covers_file;	  /* anonymous, where a file was, whose text may yet fill it */
};

/* NULL is an empty space. */
struct space {
	unsigned references;
	ARRAY(struct mapping) mappings; /* in order of address, and disjoint */
	uint64_t replaced;		/* the latest of theirs */
};

struct space *space_ref(struct space *space);
void space_unref(struct space *space);

/* The first mapping that overlaps a range, or NULL. */
const struct mapping *space_overlap(const struct space *space, uint64_t start, uint64_t end);

static inline const struct mapping *space_find(const struct space *space, uint64_t address)
{
	return space_overlap(space, address, address + 1);
}

/* The offset of an address in its ELF file, which may lie within the one that is mapped. */
static inline uint64_t mapping_place(const struct mapping *mapping, uint64_t address)
{
	const struct module *module = mapping->file ? mapping->file->module : NULL;

	return address - mapping->start + mapping->offset -
	       (module ? module->file.identity.base : 0);
}

/* Whether a mapping is known to have held its addresses at some time. */
static inline bool mapping_holds_at(const struct mapping *mapping, uint64_t time)
{
	return mapping->since <= time && (!mapping->covered_at || time < mapping->covered_at);
}

/* Whether two mappings would put the same code at the same address. */
bool mappings_agree(const struct mapping *a, const struct mapping *b);

/*
 * Whether a range that overlaps a mapping may have held code. A loader first maps a file's whole
 * span as it does the first segment, and no record tells when it frees the gaps between segments.
 */
bool mapping_may_have_code(const struct mapping *mapping, uint64_t start, uint64_t end);

/*
 * Adds a mapping, in place of whatever it overlaps, and takes a reference to its file. If that
 * was other code, the mapping is marked as `replaced` at `generation`. Returns 1 if a list of the
 * earlier mappings could now mislead, 0 if it is merely incomplete, or a negative errno.
 */
int space_insert(struct space **space, struct mapping mapping, uint64_t generation);
/* Takes a range out of the mappings that were made before a time. Returns 0 or -ENOMEM. */
int space_forget(struct space **space, uint64_t start, uint64_t end, uint64_t made_before);
