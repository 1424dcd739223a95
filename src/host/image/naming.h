/* How code is named. A zeroed one is the default. The strings are borrowed. */
#pragma once

#include "binary/symbol/demangle.h"

#define MAX_DEBUG_FOLDERS 16

struct debug_folders {
	const char *paths[MAX_DEBUG_FOLDERS];
	size_t count; /* with none, DEBUG_DIRECTORY is searched */
};

struct naming {
	bool later; /* files are left to whoever reads the profile, by build ID and address */
	enum demangle_style style;
	struct debug_folders debug_folders;
	const char *debuginfod_url; /* or NULL */
	uint64_t download_patience; /* how long a profile may wait for a download */
};
