#include "query/coverage.h"

#include "base/log.h"
#include "format/phrase.h"

#define MIN_GAP SECOND
#define GAPS_LISTED 4

struct edge {
	uint64_t time;
	size_t part;
	bool is_end;
};

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->is_end, b->is_end);
}

static void shorten(struct profile *sum, uint64_t slice_key, uint64_t excess)
{
	int slice = intern_find(&sum->slice_keys, &slice_key, sizeof(slice_key));

	sum->duration -= MIN(excess, sum->duration);
	if (slice >= 0)
		sum->slices.items[slice].duration -= MIN(excess, sum->slices.items[slice].duration);
}

/*
 * Each instant is shared equally among the parts that hold it. So a step's CPUs are right even if
 * its hosts' windows do not line up, which the plain union of those windows would not give.
 */
int coverage_count_once(const coverage *parts, struct profile *sum)
{
	CLEANUP(freep) struct edge *edges = calloc(2 * parts->count + 1, sizeof(*edges));
	CLEANUP(freep) uint64_t *excess_at_start = calloc(parts->count + 1, sizeof(uint64_t));
	uint64_t excess = 0; /* that a part would have, had it been open all along */
	size_t open = 0;

	if (!edges || !excess_at_start)
		return -ENOMEM;
	for (size_t i = 0; i < parts->count; i++) {
		edges[2 * i] = (struct edge){ parts->items[i].time.from, i, false };
		edges[2 * i + 1] = (struct edge){ parts->items[i].time.to, i, true };
	}
	qsort(edges, 2 * parts->count, sizeof(*edges), compare_edges);
	for (const struct edge *edge = edges; edge < edges + 2 * parts->count; edge++) {
		if (open) {
			uint64_t length = edge->time - edge[-1].time;

			excess += length - length / open;
		}
		if (edge->is_end) {
			shorten(sum, parts->items[edge->part].slice_key,
				excess - excess_at_start[edge->part]);
			open--;
		} else {
			excess_at_start[edge->part] = excess;
			open++;
		}
	}
	return 0;
}

bool coverage_has(const coverage *parts, int home, struct range time)
{
	for (size_t i = 0; i < parts->count; i++) {
		const struct covered *part = &parts->items[i];

		if (part->home == home &&
		    MAX(part->time.from, time.from) < MIN(part->time.to, time.to))
			return true;
	}
	return false;
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct covered *)a)->time.from,
		       ((const struct covered *)b)->time.from);
}

static void log_gaps(const coverage *parts, const char *prefix, bool utc)
{
	struct range gap = { parts->items[0].time.to };
	size_t count = 0;

	for (size_t i = 1; i < parts->count; i++) {
		gap.to = parts->items[i].time.from;
		if (gap.to > gap.from && gap.to - gap.from >= MIN_GAP && ++count <= GAPS_LISTED)
			log_line(LEVEL_INFO, NULL, 0, "%sgap of %s, %s", prefix,
				 phrase_duration(gap.to - gap.from).text,
				 range_describe(gap, utc).text);
		gap.from = MAX(gap.from, parts->items[i].time.to);
	}
	if (count > GAPS_LISTED)
		log_info("%sand %zu more gaps", prefix, count - GAPS_LISTED);
}

void coverage_log(coverage *parts, struct range asked, const char *prefix, bool utc)
{
	struct range found = { 0 };

	if (!parts->count)
		return;
	qsort(parts->items, parts->count, sizeof(*parts->items), compare_starts);
	for (size_t i = 0; i < parts->count; i++)
		range_extend(&found, parts->items[i].time.from, parts->items[i].time.to);
	if (range_is_bounded(asked))
		log_info("%sasked for %s", prefix, range_describe(asked, utc).text);
	log_info("%sread %zu window%s, %s", prefix, parts->count, parts->count == 1 ? "" : "s",
		 range_describe(found, utc).text);
	log_gaps(parts, prefix, utc);
}
