/* BLAKE2b digests, by which content is known. Nobody can make two inputs that have the same one. */
#pragma once

#include <string.h>

#include "base/macros.h"

struct digest {
	uint8_t bytes[32];
};

struct digest digest_of(const void *data, size_t size);
/* A digest that stands for `base` together with more facts. `purpose` keeps the uses apart. */
struct digest digest_derive(const struct digest *base, const char *purpose, const void *data,
			    size_t size);
/* Reads with pread, and fails with -EFBIG after `limit` bytes. */
int digest_of_file(int fd, uint64_t limit, struct digest *ret);

static inline bool digests_equal(const struct digest *a, const struct digest *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}
