/* The lists of `top`: a ranking, or a function between its callers and its callees. */
#pragma once

#include "format/phrase.h"
#include "tui/graph.h"

struct entry {
	const char *name;
	const char *module;
	int64_t self;
	int64_t total;
	const char *role; /* "caller", "callee" or "", in a list of calls; NULL in a ranking */
};

/* Starts zeroed. Borrows the profile and the graph that it was last filled from. */
struct listing {
	const struct profile *profile;
	enum breakdown_by by;
	struct phrase heading; /* of the names */
	bool by_total;
	ARRAY(struct entry) entries;
	size_t centre;		      /* in a list of calls, the function itself */
	ARRAY(struct phrase) numbers; /* the names of those entries that are numbers */
	bool is_calls;
	size_t scroll;

	/* The entry that the cursor follows from one filling to the next; 0 until it is moved. */
	uint64_t mark;
};

/* These leave out the entries whose name and module do not hold `search`. */
int listing_rank(struct listing *listing, const struct profile *profile,
		 const struct breakdown_options *rows, const char *search);
int listing_calls(struct listing *listing, const struct profile *profile, const struct graph *graph,
		  const char *function, const char *search);
void listing_release(struct listing *listing);

/* Moves the cursor, if the key is for that. */
void listing_key(struct listing *listing, int key, int row_count);
/* NULL if there are no entries. */
const struct entry *listing_selection(const struct listing *listing);
/* The first row is the heading. */
void listing_draw(struct listing *listing, int first_row, int row_count);
