/* What the names on a stack say of its wait. */
#pragma once

#include "profile/stored.h"

/* A line of a location of a stack. Both count from the leaf. */
struct stack_position {
	size_t location;
	size_t line;
};

/*
 * The function whose own time a sample is. That is its leaf, but every wait ends in the scheduler,
 * so a wait belongs to the function that asked the kernel, libc or a runtime to wait.
 */
struct stack_position own_time_position(const struct profile *profile,
					const struct profile_sample *sample);
/* Whether it is in a function that does nothing but queue for a lock, and so is never at rest. */
bool waits_for_lock(const struct profile *profile, const struct profile_sample *sample);
