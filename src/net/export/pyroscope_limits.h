/* What Pyroscope takes by default, in whichever protocol, as members of a series_format. */
#pragma once

#include "base/macros.h"

#define PYROSCOPE_MAX_BYTES MIB /* a profile above its burst of 2 MiB would get 429 for ever */
#define PYROSCOPE_LIMITS \
	.bytes = PYROSCOPE_MAX_BYTES, .samples = 16000, .depth = 1000, .one_a_request = true
