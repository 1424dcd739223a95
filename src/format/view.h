/* A profile, or a comparison of two, together with how a table or a graph is to show it. */
#pragma once

#include "profile/comparison.h"

/* All but `profile` may be left zeroed. */
struct view {
	const struct profile *profile;
	const struct comparison *comparison; /* then `profile` is this one's */
	struct breakdown_options rows;	     /* if sliced, the slices' keys are wall times */
	size_t limit;			     /* of rows: in all, or in each slice; 0 for none */
	bool utc;
	const char *title;		  /* clean text */
	const struct profile *both_times; /* what `profile` was chosen from, if that has waits */
	const char *note;		  /* whole lines, on how to read a text table */
};

/* What the main type measures, as in "2.50s of CPU". */
const char *view_measure(const struct profile *profile);
/* Says in a line of plain words how much the view holds, and of when. The caller frees it. */
char *view_summary(const struct view *view);
