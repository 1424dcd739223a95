/* Part of a thread's stack, copied when it was sampled. It never leaves memory. */
#pragma once

#include <string.h>

#include "base/macros.h"

#define STACK_PAGE 4096
#define STACK_COPY_PAGES 64 /* one for each bit of `holes` */

struct stack_copy {
	uint64_t start; /* address of bytes[0] */
	uint64_t size;	/* at most STACK_COPY_PAGES pages */
	uint64_t holes; /* bit n: page n of the bytes could not be read */
	const uint8_t *bytes;

	/* The last `root_size` bytes are from elsewhere: where the thread's own stack began. */
	uint64_t root_start;
	uint64_t root_size;
};

/* What the functions below take for granted. */
static inline bool stack_copy_is_valid(const struct stack_copy *copy)
{
	return copy->root_size <= copy->size && copy->size <= STACK_COPY_PAGES * STACK_PAGE &&
	       (copy->bytes || !copy->size);
}

/* Where in `bytes` the word at an address is; `size` or more if it was not copied. */
static inline uint64_t stack_copy_offset(const struct stack_copy *copy, uint64_t address)
{
	uint64_t near_size = copy->size - copy->root_size;

	if (near_size >= 8 && address - copy->start <= near_size - 8)
		return address - copy->start;
	if (copy->root_size >= 8 && address - copy->root_start <= copy->root_size - 8)
		return near_size + (address - copy->root_start);
	return copy->size;
}

static inline bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *ret)
{
	uint64_t first = stack_copy_offset(copy, address);
	uint64_t last = first + sizeof(*ret) - 1;

	if (first >= copy->size ||
	    ((copy->holes >> (first / STACK_PAGE) | copy->holes >> (last / STACK_PAGE)) & 1))
		return false;
	memcpy(ret, copy->bytes + first, sizeof(*ret));
	return true;
}
