/* Nothing but a whole stack proves that everything works, so we profile ourselves for a moment. */
#pragma once

#include "collect/live/options.h"

struct trial {
	uint64_t samples; /* above zero */
	uint64_t complete;
};

/* Only the host's options count. Returns NULL, or why no sample could be taken. */
const char *trial_run(const struct sampler_options *host, struct trial *ret);
