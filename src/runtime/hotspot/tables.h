/*
 * The tables in which HotSpot describes its own structs, for debuggers. Fields move with every
 * release or two, so each is found by its name.
 */
#pragma once

#include "base/intern.h"
#include "runtime/vm/vm.h"

/* Returns false unless the file exports them. Puts their places in `particulars`. */
bool hotspot_tables_locate(const struct candidate *candidate, struct interpreter_facts *facts);

/* A zeroed one is empty. */
struct hotspot_tables {
	struct intern names;	/* "Type::field", "Type" or a constant's */
	ARRAY(uint64_t) values; /* an offset or the address of a static; a size; a value */
	const char *missing;	/* the first that was needed and is not there; or NULL */
};

/* Returns -EAGAIN if they are not filled in yet. */
int hotspot_tables_read(struct hotspot_tables *tables, struct vm_memory *memory,
			const struct interpreter_facts *facts, uint64_t base);
void hotspot_tables_release(struct hotspot_tables *tables);

/* These take names parted by spaces, and go by the first that is there. */
bool hotspot_has(const struct hotspot_tables *tables, const char *names);
uint64_t hotspot_need(struct hotspot_tables *tables, const char *names);
