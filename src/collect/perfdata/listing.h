/* What `report` can list of perf.data, rather than add up. Each returns the status to exit with. */
#pragma once

#include "cli/query.h"
#include "format/grid.h"
#include "format/phrase.h"

/* Each sample, in order of time, with its named frames. */
int list_samples(const struct query *query, const struct operands *inputs);
/* Each process, with its start and its exit. */
int list_processes(const struct query *query, const struct operands *inputs);

/* The rest is what those two share. */

struct listing {
	const struct query *query;
	struct input input;
	enum grid_style style;
	FILE *out;
};

/* Opens the one input and the one output, and has `list` log its own failures. */
int listing_run(const struct query *query, const struct operands *inputs, const char *option,
		int (*list)(struct listing *listing));
/* With microseconds: as --from takes it in text, and otherwise in RFC 3339. */
struct phrase listing_time(const struct listing *listing, uint64_t wall);
