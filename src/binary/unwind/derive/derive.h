/*
 * Rows for code that has no unwind information, from its instructions alone. It needs no symbols
 * and no file, and the same bytes always give the same rows. solve.c says how.
 */
#pragma once

#include "base/array.h"
#include "binary/unwind/derive/source.h"
#include "bpf/table.h"

/* The most that one call should be asked for. Its time and memory are bounded whatever it is. */
#define DERIVE_WINDOW (32 * KIB)

struct derived_row {
	uint64_t start;
	uint64_t end;
	struct rule rule; /* RULE_DERIVED or RULE_DERIVED_DEREF */
};

typedef ARRAY(struct derived_row) derived_rows;

/*
 * Appends rows, in order, for as much of [start, end) as the instructions prove. Jumps are followed
 * wherever they lead. `lead` is how many bytes before `start` may belong to the same function: 0 if
 * an instruction is known to start there. Returns 0 or -ENOMEM.
 */
int derive_rows(struct code_source *source, uint64_t start, uint64_t end, size_t lead,
		derived_rows *out);
