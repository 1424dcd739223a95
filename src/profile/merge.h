/* Sums profiles. */
#pragma once

#include "profile/filter.h"
#include "profile/frames.h"

/* How stacks are changed, once the filter has seen them whole. A zeroed one changes nothing. */
struct reshaping {
	bool without_inlined; /* an inlined call is its caller's own time */
	/* Keeps only what is above the outermost function that matches, and no stack without one.
	 */
	const regex_t *callers_of;
	enum frame_choice frames;
};

struct merge_options {
	const struct filter *filter; /* or NULL */
	/* Keeps the samples apart from those merged under other keys. Set it always, or never. */
	bool sliced;
	uint64_t slice_key;
	struct reshaping reshaping;

	/* For those who cut a profile up. */
	const uint32_t *samples; /* the numbers of the only ones to take; or NULL */
	size_t sample_count;
	bool without_labels;
	bool without_ids; /* of processes and threads, and their times of starting */
	size_t max_depth; /* if not 0, a marker stands for the frames at this depth and beyond */

	/* If set, adds a location in place of `number` of the source's; or gives -ENOENT, to copy
	 * it. */
	int (*replace_location)(void *context, struct profile *into, uint32_t number);
	/* If set, gives each function's name. `raw` is the linker's, or else the same as `name`. */
	const char *(*rename)(void *context, const char *name, const char *raw);
	void *context;
};

/*
 * Adds the samples of `from` to *into, which is made if it is NULL. Durations add up, and the
 * earlier start stands. Only the sample types that both have are left afterwards.
 *
 * Returns -EDOM if they share no type, and then nothing has changed. After -ENOMEM, -ERANGE (a
 * total overflows) or -EFBIG (past PROFILE_MAX_FOOTPRINT), *into holds only a part of `from`.
 */
int profile_merge(struct profile **into, const struct profile *from,
		  const struct merge_options *options);
