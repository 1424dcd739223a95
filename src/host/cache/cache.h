/*
 * Values that are dear to compute, kept on disk by a digest of all that they depend on. Nothing
 * here blocks, and nothing is promised: any value may be missing, and one that is found must be
 * checked as a worker's reply is.
 */
#pragma once

#include "host/cache/folder.h"
#include "host/helper/helper.h"

struct cache {
	char folder[PATH_MAX];
	uint64_t limit; /* in bytes; with 0, nothing is read or written */
	struct helper *keeper;

	size_t writes; /* that are under way */
	uint64_t writing_since;
	uint64_t resting_until; /* after a write has failed; or 0 */
	bool has_warned;
};

/* The handler gets the value, or any error. After a failure it is not called. */
int cache_get(struct cache *cache, const struct digest *key, reply_handler *handler, void *context);
/* The same, for some places in an index of names. The reply is what parts_read() appends. */
int cache_get_parts(struct cache *cache, const struct digest *names, uint32_t part_size,
		    const struct buffer *places, reply_handler *handler, void *context);
void cache_put(struct cache *cache, const struct digest *key, const void *value, size_t size);

/* Whether it is of any use to compute a value for the cache's sake. */
bool cache_takes_values(const struct cache *cache);
/* Whether whoever is about to exit should wait a little, so that what was put is not lost. */
bool cache_is_writing(const struct cache *cache, uint64_t now);
void cache_tick(struct cache *cache, uint64_t now);
