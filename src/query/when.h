/* Wall times as people type them, and ranges of them. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

#define WHEN_FORMS "2026-01-02T03:10:00Z, '2026-01-02 03:10', 03:10, -15m or now"

/* From `from` up to `to`, in nanoseconds of wall time. An open end is 0, or NEVER. */
struct range {
	uint64_t from;
	uint64_t to;
};

struct calendar {
	uint64_t now;
	bool utc; /* for times without a zone; else they are local */
};

/* A time of day alone is the latest such time. Returns 0 or -EINVAL. */
int when_parse(const char *text, struct calendar calendar, uint64_t *ret);

/*
 * Either end may be NULL or "", and is then open. Returns -EINVAL, with *culprit set to the end
 * that is not a time, or -ERANGE if the range ends before it starts.
 */
int range_parse(const char *from, const char *to, struct calendar calendar, struct range *ret,
		const char **culprit);

/* Whether the time from `start` up to `end` touches the range. Either may be a single instant. */
bool range_overlaps(struct range range, uint64_t start, uint64_t end);
/* Widens a range, which starts zeroed, to hold this time. */
void range_extend(struct range *range, uint64_t start, uint64_t end);

static inline bool range_is_bounded(struct range range)
{
	return range.from || range.to != NEVER;
}

struct range_text {
	char text[160];
};

/* "2026-01-02 03:00:00 to 03:02:20 UTC" */
struct range_text range_describe(struct range range, bool utc);
