/* The folder in which libdebuginfod keeps its downloads, each in a folder named for a build ID. */
#pragma once

#include "base/macros.h"

/*
 * Makes the cache under `base`, and makes it the working directory. Whoever is in it may write
 * there, but only the calling user can get in: so call this before giving up privileges.
 */
int download_cache_enter(const char *base);

/* These work in the working directory. */
void download_cache_remove(const char *build_id);
/* Removes the entries that were changed longest ago, until the rest take at most `limit` bytes. */
void download_cache_trim(uint64_t limit);
