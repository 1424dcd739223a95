/* What `report` can list of perf.data, rather than add up. */
#pragma once

#include "collect/perfdata/recording.h"
#include "format/grid.h"
#include "format/phrase.h"
#include "profile/filter.h"

struct perf_listing {
	struct input input; /* the caller sets its range and its choices */
	const struct filter *filter;
	uint64_t limit; /* of rows; or 0 */
	bool utc;
	enum grid_style style;
	FILE *out; /* set by listing_run() */
};

/* Each sample, in order of time, with its named frames. */
int list_samples(struct perf_listing *listing);
/* Each process, with its start and its exit. */
int list_processes(struct perf_listing *listing);

/* Opens the input and the output for one of those two. Logs its failures. */
int listing_run(struct perf_listing *listing, int (*list)(struct perf_listing *listing),
		const char *from, const char *to);
/* With microseconds: as --from takes it in text, and otherwise in RFC 3339. */
struct phrase listing_time(const struct perf_listing *listing, uint64_t wall);
