/* The folders under --cache-dir. */
#pragma once

#include <limits.h>

#include "base/macros.h"

/* Gives `chosen`, or if that is NULL the default for this user and environment. */
void cache_folder_path(const char *chosen, char ret[static PATH_MAX]);
/*
 * Opens the folder `name` in `base`, after making both if `may_make` is set. What is in a cache
 * decides names, so it must be ours and is closed to others: -EPERM if another user owns it.
 */
int cache_folder_open(const char *base, const char *name, bool may_make);
