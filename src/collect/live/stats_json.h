/* The file of --stats. docs/usage.md lists its keys. */
#pragma once

#include <jansson.h>

#include "collect/live/session.h"

int session_write_stats(const struct session *session, FILE *out);

/* The same in steps, for one who adds keys. The object is NULL if memory ran out. */
json_t *stats_json_of(const struct session *session);
/* Like jansson's own, this takes NULL in its stride, so that one check at the end is enough. */
int stats_json_put(json_t *object, const char *key, uint64_t value);
int stats_json_write(const json_t *root, FILE *out);
