/* The windows that are uploaded together, read in turn. One that cannot be is only counted. */
#pragma once

#include "base/net_messages.h"
#include "profile/frames.h"
#include "profile/profile.h"

struct export_batch {
	const struct upload_target *target;
	uint64_t first; /* the time in the name of the first window */
	uint32_t count;
	int (*open)(uint32_t place); /* gives a descriptor, or a negative errno */

	uint32_t next;
	uint32_t deleted;
	uint32_t unreadable;
	int read_error;
};

/* After the last window, these leave `ret` as it is, which must be empty. */
int batch_next_file(struct export_batch *batch, struct buffer *ret);
int batch_next_profile(struct export_batch *batch, enum frame_choice frames, struct profile **ret);
