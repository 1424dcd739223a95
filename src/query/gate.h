/*
 * Whether a comparison fails a build. Limits are fractions of what there was before. Each returns 1
 * for a failure, 0 or -ENOMEM, and logs what failed, or that there were too few samples to tell.
 */
#pragma once

#include "profile/comparison.h"

/* Whether some row grew by more, beyond noise, in self or in total. */
int gate_rows(const struct comparison *comparison, double limit);
/* Whether all of it together did. */
int gate_whole(const struct comparison *comparison, double limit);
