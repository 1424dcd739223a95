/*
 * A finished symtab in a third of the memory: runs of its ranges, each compressed alone. That suits
 * the kernel's, which is kept for as long as we run, and of which little is ever sampled.
 */
#pragma once

#include "binary/symbol/symtab.h"

/* A zeroed one is empty. */
struct packed_symtab {
	ARRAY(struct packed_run) runs;
	struct buffer bytes;
	struct ZSTD_DCtx_s *decoder;
	const struct packed_run *unpacked; /* the run that was wanted last, or NULL */
};

/* Fills an empty one. */
int packed_symtab_fill(struct packed_symtab *packed, const struct symtab *symtab);
/*
 * Makes `view` the run that would hold an address. Give the same view each time. If memory runs
 * out, it is left empty and this returns false.
 */
bool packed_symtab_view(struct packed_symtab *packed, uint64_t address, struct symtab *view);
size_t packed_symtab_footprint(const struct packed_symtab *packed);
/* Frees everything and leaves it empty. */
void packed_symtab_release(struct packed_symtab *packed);
