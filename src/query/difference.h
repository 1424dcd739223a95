/* Reads two sides, and compares them in the way that suits what they are. */
#pragma once

#include "profile/comparison.h"
#include "query/sources.h"

#define NORMALIZE_AS_FITS (-1)

struct difference {
	struct sources sides[2]; /* their `side` is set here */
	int normalization;	 /* enum normalization, or NORMALIZE_AS_FITS */
	const struct breakdown_options *rows;
};

/* Fills a zeroed comparison, which must be released also after a failure. Logs why it fails. */
int difference_load(const struct difference *difference, struct comparison *comparison,
		    bool *is_private);
