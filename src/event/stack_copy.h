/* Part of a thread's stack, copied when it was sampled. It never leaves memory. */
#pragma once

#include <string.h>

#include "base/macros.h"

#define STACK_PAGE 4096

struct stack_copy {
	uint64_t start; /* address of bytes[0] */
	uint64_t size;	/* at most 64 pages */
	uint64_t holes; /* bit n: the page at start + n * STACK_PAGE could not be read */
	const uint8_t *bytes;
};

static inline bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *ret)
{
	uint64_t first = address - copy->start;
	uint64_t last = first + sizeof(*ret) - 1;

	if (first >= copy->size || last >= copy->size ||
	    ((copy->holes >> (first / STACK_PAGE) | copy->holes >> (last / STACK_PAGE)) & 1))
		return false;
	memcpy(ret, copy->bytes + first, sizeof(*ret));
	return true;
}
