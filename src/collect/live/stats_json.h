/* The file of --stats. docs/recording.md lists its keys. */
#pragma once

#include <jansson.h>

#include "collect/live/session.h"

/* A figure of --stats, of /metrics, or of both. A table of them ends with a zeroed one. */
struct statistic {
	const char *key;    /* in --stats; or NULL */
	size_t offset;	    /* of a uint64_t, in the struct that the table describes */
	const char *metric; /* without its prefix; or NULL. A counter's ends in _total */
	const char *help;
};

static inline uint64_t statistic_value(const struct statistic *row, const void *figures)
{
	return *(const uint64_t *)((const char *)figures + row->offset);
}

extern const struct statistic session_statistics[]; /* of a struct session_stats */
extern const struct statistic wait_statistics[];    /* of a struct wait_stats */

int session_write_stats(const struct session *session, FILE *out);

/* The same in steps, for one who adds keys. The object is NULL if memory ran out. */
json_t *stats_json_of(const struct session *session);
/* Like jansson's own, this takes NULL in its stride, so that one check at the end is enough. */
int stats_json_put(json_t *object, const char *key, uint64_t value);
int stats_json_put_all(json_t *object, const struct statistic *table, const void *figures);
int stats_json_write(const json_t *root, FILE *out);
