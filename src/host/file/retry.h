/*
 * When to try again after a failure. Only a file's own content condemns it. Anything else, such as
 * a limit on descriptors or a worker that was killed, is tried again after pauses that double.
 */
#pragma once

#include "base/macros.h"

/* A zeroed one has not failed. */
struct retry {
	int error; /* the last */
	uint64_t pause;
	uint64_t not_before;
};

/* Whether a worker has read the file, and refused what it holds. */
bool error_is_of_content(int error);
/* Whether the file is deleted, replaced or closed to us. */
bool error_is_of_reach(int error);

/* A failure during a pause is the same one again, and changes nothing. */
void retry_fail(struct retry *retry, int error, uint64_t now);

/* The error that still stands, or 0 if it is time to try. */
static inline int retry_error(const struct retry *retry, uint64_t now)
{
	return now < retry->not_before ? retry->error : 0;
}
