/*
 * The cache as it lies on disk: one file for each entry, holding a checksum and then the value. An
 * entry is named for its key and for our build, and its checksum covers that name. So whatever is
 * cut short, damaged, moved or of another build is simply not found, and nothing needs an fsync.
 * These calls block, and only the cache helper makes them.
 */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "host/cache/digest.h"

#define MAX_ENTRY (80 * MIB)

/* Fills an empty buffer. Fails with -EBADMSG if the entry is not what was written. */
int entry_read(int folder, const struct digest *key, struct buffer *ret);
void entry_remove(int folder, const struct digest *key);
/*
 * First removes the least recently used entries, if all would take more than `limit` bytes. Those
 * without a value then go too, since they may vouch for others.
 */
int entry_write(int folder, const struct digest *key, struct reader value, uint64_t limit);
