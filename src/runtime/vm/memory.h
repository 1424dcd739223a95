/*
 * The memory of a process that is running, and may be hostile. Every read is paid for from a
 * budget, so no cycle of pointers can hold a parser. Failure is sticky, as a struct reader's is: a
 * failed read gives zeros, and a parser checks once.
 */
#pragma once

#include "base/macros.h"

#define MEMORY_BLOCK 1024
#define MEMORY_BLOCKS 256

struct vm_memory {
	/* Reads all of it, or returns false. */
	bool (*read)(struct vm_memory *memory, uint64_t address, void *to, size_t size);
	/* Each costs its size and one unit more, or MEMORY_CALL_COST more if it calls `read`. */
	uint64_t budget;
	bool failed;

	uint64_t tags[MEMORY_BLOCKS]; /* where each block ends; 0 if it is empty */
	uint8_t blocks[MEMORY_BLOCKS][MEMORY_BLOCK];
};

#define MEMORY_CALL_COST 1024

/* Small reads are served from blocks that were read earlier. */
bool memory_copy(struct vm_memory *memory, uint64_t address, void *to, size_t size);
/* Drops those that hold this range, to see whether it has changed. */
void memory_refresh(struct vm_memory *memory, uint64_t address, size_t size);
/* Drops them all, forgives any failure, and sets the budget. */
void memory_reset(struct vm_memory *memory, uint64_t budget);
/* Copies a C string, which is cut to fit. */
void memory_string(struct vm_memory *memory, uint64_t address, char *text, size_t size);

#define DEFINE_MEMORY_READ(name, type)                                      \
	static inline type name(struct vm_memory *memory, uint64_t address) \
	{                                                                   \
		type value;                                                 \
		memory_copy(memory, address, &value, sizeof(value));        \
		return value;                                               \
	}

DEFINE_MEMORY_READ(memory_u8, uint8_t)
DEFINE_MEMORY_READ(memory_u16, uint16_t)
DEFINE_MEMORY_READ(memory_u32, uint32_t)
DEFINE_MEMORY_READ(memory_u64, uint64_t)
