/* How code is named. A zeroed one is the default, without a cache. The strings are borrowed. */
#pragma once

#include "binary/symbol/demangle.h"
#include "host/file/source.h"

struct naming {
	bool later; /* files are left to whoever reads the profile, by build ID and address */
	enum demangle_style style;
	struct debug_folders debug_folders;
	const char *debuginfod_url; /* or NULL */
	uint64_t download_patience; /* how long a profile may wait for a download */
	const char *cache_folder;   /* or NULL for the default */
	uint64_t cache_size;
};
