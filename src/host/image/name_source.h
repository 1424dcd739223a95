/* A file other than a module's own that names its code: a debug file, or a runtime's list. */
#pragma once

#include "host/image/registry.h"

/* Both are borrowed until the worker has replied. */
struct name_source {
	int envelope;
	uint64_t device;
};

/* Called once for each search, perhaps at once. `source` is NULL if nothing was found. */
typedef void source_handler(struct module *module, const struct name_source *source);
