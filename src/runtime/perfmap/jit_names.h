/* Names of generated code. Addresses are reused, so the newest name wins. Memory is bounded. */
#pragma once

#include "base/buffer.h"
#include "binary/symbol/spans.h"

#define JIT_MAX_NAME (4 * KIB) /* longer ones are cut */
/* Beyond either, the oldest names are forgotten. */
#define JIT_MAX_SPANS (512 * KIB)
#define JIT_MAX_TEXT (32 * MIB)

/* A zeroed one is empty. A span's number is an offset in `text`, and so also tells its age. */
struct jit_names {
	span_array settled; /* sorted and disjoint */
	span_array pending; /* oldest first */
	struct buffer text;
};

int jit_names_add(struct jit_names *names, uint64_t start, uint64_t size, const char *name,
		  size_t length);
/* Call it after adding: it makes finding fast. */
int jit_names_settle(struct jit_names *names);
/* NULL if there is none. It lasts until the next change. */
const char *jit_names_find(const struct jit_names *names, uint64_t address);
size_t jit_names_footprint(const struct jit_names *names);
void jit_names_release(struct jit_names *names);
