/* From a place in code or bytecode to a position in a script. */
#pragma once

#include "runtime/v8/heap.h"

/* Both are -1 if there is none. */
struct v8_position {
	int32_t in_script;
	int32_t inlining; /* the number of the inlined call that it lies in */
};

struct v8_position v8_position_unpack(uint64_t packed);
/* Looks an offset up in a table of positions. */
struct v8_position v8_position_at(const struct v8_heap *heap, uint64_t table, uint64_t offset);
/* V8 makes that table only for bytecode that it has optimised, or shown in a trace. */
int32_t v8_position_in_bytecode(const struct v8_heap *heap, uint64_t bytecode, uint64_t offset);
/* `table` has the size of the baseline code for each instruction of the bytecode. */
int32_t v8_position_in_baseline(const struct v8_heap *heap, uint64_t bytecode, uint64_t table,
				uint64_t offset);
