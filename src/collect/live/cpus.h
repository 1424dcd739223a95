/* The CPUs that this machine can ever have. Their numbers may have gaps. */
#pragma once

#include "base/macros.h"

/* One more than the highest number, or a negative errno. */
int cpu_number_limit(void);
bool cpu_is_possible(int cpu);
