/* What is linked into the archive's programs alone, so that they use what the archive brings. */
#pragma once

#include <limits.h>

/* The path of lib/pilotlight, with a slash at its end. It is set before anything else runs. */
extern char bundle_folder[PATH_MAX] __attribute__((visibility("hidden")));

/* Room for that and a name. */
#define BUNDLED_PATH_SIZE (PATH_MAX + NAME_MAX)
