#include "collect/live/stats_json.h"

#include <limits.h>

#include "base/text.h"

int stats_json_put(json_t *object, const char *key, uint64_t value)
{
	return json_object_set_new(object, key, json_integer((json_int_t)value));
}

static int put_samples(json_t *root, const struct sample_stats *stats)
{
	json_t *incomplete = json_object();
	int failed = stats_json_put(root, "samples", stats->samples);

	for (enum stop stop = 0; stop < STOP_COUNT; stop++)
		if (stop_reason(stop) && stats->by_stop[stop])
			failed |=
				stats_json_put(incomplete, stop_reason(stop), stats->by_stop[stop]);
	failed |= stats_json_put(root, "complete", stats->by_stop[STOP_ROOT]);
	failed |= stats_json_put(root, "kernel_only", stats->by_stop[STOP_KERNEL_ONLY]);
	failed |= json_object_set_new(root, "incomplete", incomplete);
	failed |= stats_json_put(root, "filtered", stats->filtered);
	failed |= stats_json_put(root, "lost", stats->lost);
	failed |= stats_json_put(root, "deferred", stats->deferred);
	failed |= stats_json_put(root, "guessed", stats->guessed);
	return failed;
}

static int put_machinery(json_t *root, const struct session_stats *stats)
{
#define FIELD(name)                \
	{                          \
#name, stats->name \
	}
	const struct {
		const char *key;
		uint64_t value;
	} fields[] = {
		FIELD(lost_records),
		FIELD(table_bytes),
		FIELD(table_bytes_peak),
		FIELD(table_memory_peak),
		FIELD(tables_loaded),
		FIELD(tables_compiled),
		FIELD(evictions),
		FIELD(eviction_rounds),
		FIELD(user_table_bytes_peak),
		FIELD(user_table_budget),
		FIELD(modules),
		FIELD(files_held),
		FIELD(processes),
		FIELD(processes_published),
		FIELD(process_evictions),
	};
#undef FIELD
	int failed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		failed |= stats_json_put(root, fields[i].key, fields[i].value);
	return failed;
}

static void put_table(void *root, const char *path, bool loaded, bool was_evicted)
{
	char name[NAME_MAX + 1];

	snprintf(name, sizeof(name), "%s", path_name(path));
	text_clean(name, strlen(name));
	if (loaded)
		json_array_append_new(json_object_get(root, "loaded_tables"), json_string(name));
	if (was_evicted)
		json_array_append_new(json_object_get(root, "reloaded_tables"), json_string(name));
}

json_t *stats_json_of(const struct session *session)
{
	json_auto_t *root = json_object();
	struct session_stats stats;

	session_get_stats(session, &stats);
	if (put_samples(root, &stats.samples) || put_machinery(root, &stats) ||
	    json_object_set_new(root, "loaded_tables", json_array()) ||
	    json_object_set_new(root, "reloaded_tables", json_array()))
		return NULL;
	session_visit_tables(session, put_table, root);
	return TAKE(root);
}

int stats_json_write(const json_t *root, FILE *out)
{
	return json_dumpf(root, out, JSON_INDENT(2)) < 0 || fputc('\n', out) < 0 ? last_error() : 0;
}

int session_write_stats(const struct session *session, FILE *out)
{
	json_auto_t *root = stats_json_of(session);

	return root ? stats_json_write(root, out) : -ENOMEM;
}
