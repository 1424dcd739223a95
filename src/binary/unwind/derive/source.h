/* Where the analysis gets its bytes: from a file, or from a copy of memory. */
#pragma once

#include "base/reader.h"

/* Embed it, so that `read` can find its own state. */
struct code_source {
	/*
	 * The code from an address on: MAX_INSTRUCTION bytes or more, unless it ends sooner. Empty
	 * if there is none. It need last only until the next call.
	 */
	struct reader (*read)(struct code_source *source, uint64_t address);
};
