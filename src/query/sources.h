/* Reads any mix of files, pipes and daemons' folders into one profile. */
#pragma once

#include "format/input.h"
#include "profile/merge.h"
#include "profile/waits.h"
#include "query/when.h"

#define FILTERS_HINT "--by service, process, module or a label lists the names that there are"

/* What takes more than a codec, and so comes from above. With none, stored profiles still read. */
struct source_plugins {
	const struct input_reader *readers;
	size_t reader_count;
	const struct recording_choices *recording; /* for them */
	/* Gives a copy of the profile with better names, or leaves *ret alone. */
	int (*name)(void *context, const struct profile *profile, struct profile **ret);
	void *context;
};

struct sources {
	char *const *paths; /* "-" is standard input */
	size_t path_count;
	struct range range;
	const struct filter *filter;
	struct reshaping reshaping;
	struct time_choice time; /* an input that did not record it is left out, as a gap */
	struct profile *
		*both_times; /* if set, is given the sum before that choice, if it has waits */
	struct source_plugins plugins;
	const char *event; /* of an input that has several; or NULL */
	uint64_t step;	   /* slice the profile at multiples of this; or 0 */
	bool has_timeline; /* without a step, slice it finely enough for a time strip */
	bool utc;	   /* in messages */
	/* In a comparison, "before" or "after": what the filter chooses may then be absent. */
	const char *side;
};

/* Logs its failures. Sets *is_private if some input is kept from other users. */
int sources_load(const struct sources *sources, struct profile **ret, bool *is_private);
