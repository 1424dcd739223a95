/*
 * An index of names as it lies in the cache: an entry for each part, and a mark that says that all
 * of them have been put there. A read that finds one missing removes the mark, as any trimming
 * does.
 */
#pragma once

#include "base/reader.h"
#include "host/cache/digest.h"
#include "host/helper/protocol.h"

static inline struct digest parts_key(const struct digest *names, uint64_t start)
{
	return digest_derive(names, "part", &start, sizeof(start));
}

static inline struct digest parts_mark(const struct digest *names)
{
	return digest_derive(names, "whole", NULL, 0);
}

/*
 * Appends the `enum parts_state` that it finds, and parts that answer the places, which are in
 * order. It blocks, and may stop early if that takes long.
 */
void parts_read(int folder, const struct digest *names, uint32_t part_size, struct reader places,
		struct buffer *out);
