/* Reads any mix of files, pipes and daemons' folders into one profile. */
#pragma once

#include "profile/filter.h"
#include "query/when.h"

#define FILTERS_HINT "--by service, process or module lists the names that there are"

struct sources {
	char *const *paths; /* "-" is standard input */
	size_t path_count;
	struct range range;
	const struct filter *filter;
	const struct recording_choices *recording;
	uint64_t step;	   /* slice the profile at multiples of this; or 0 */
	bool has_timeline; /* without a step, slice it finely enough for a time strip */
	bool utc;	   /* in messages */
	/* In a comparison, "before" or "after": what the filter chooses may then be absent. */
	const char *side;
};

/* Logs its failures. Sets *is_private if some input is kept from other users. */
int sources_load(const struct sources *sources, struct profile **ret, bool *is_private);
