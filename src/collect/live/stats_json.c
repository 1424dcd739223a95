#include "collect/live/stats_json.h"

#include <limits.h>

#include "base/text.h"

#define FIELD(name) #name, offsetof(struct session_stats, name)
#define OF_SAMPLES(name) #name, offsetof(struct session_stats, samples.name)
#define OF_WAITS(name) #name, offsetof(struct wait_stats, name)

const struct statistic session_statistics[] = {
	{ OF_SAMPLES(samples), "samples_taken_total", "Samples that the kernel took" },
	{ OF_SAMPLES(deferred), "deferred_samples_total",
	  "Samples whose stack was finished in user space" },
	{ OF_SAMPLES(guessed) },
	{ FIELD(lost_records), "lost_records_total",
	  "Records of forks, execs and mappings that the kernel dropped" },
	{ "period_ns", offsetof(struct session_stats, period) },
	{ FIELD(table_bytes), "table_bytes", "Size of the unwind tables in the kernel" },
	{ FIELD(table_bytes_peak), "table_peak_bytes", "The most that it has been" },
	{ FIELD(table_memory_peak) },
	{ FIELD(tables_loaded), "tables", "Unwind tables in the kernel" },
	{ FIELD(tables_compiled), "tables_compiled_total", "Unwind tables compiled" },
	{ FIELD(files_hashed), "files_hashed_total", "Files read whole, to be known by content" },
	{ FIELD(files_parsed), "files_parsed_total", "Files parsed for their names" },
	{ FIELD(images) },
	{ FIELD(evictions), "table_evictions_total", "Unwind tables evicted from the kernel" },
	{ FIELD(eviction_rounds) },
	{ FIELD(user_table_bytes), "user_table_bytes",
	  "Size of the unwind tables that are not in the kernel" },
	{ FIELD(user_table_bytes_peak) },
	{ FIELD(user_table_budget) },
	{ FIELD(modules), "modules", "Binaries and libraries known" },
	{ FIELD(files_held) },
	{ FIELD(processes), "processes", "Processes being followed" },
	{ FIELD(processes_published) },
	{ FIELD(process_evictions), "process_evictions_total",
	  "Processes whose mappings were evicted from the kernel" },
	{ FIELD(heap_bytes), "heap_bytes",
	  "Memory that the daemon has allocated, without its helpers" },
	{ 0 },
};

const struct statistic wait_statistics[] = {
	{ OF_WAITS(waits_timed), "waits_timed_total", "Waits that have been timed to their end" },
	{ OF_WAITS(wait_stacks), "wait_stacks_total", "Waits whose stack was taken" },
	{ OF_WAITS(wait_stack_copies), "wait_stack_copies_total",
	  "Those that were copied from a sleeping thread" },
	{ OF_WAITS(wait_sweeps), "wait_sweeps_total", "Sweeps over all threads" },
	{ OF_WAITS(wait_threads), "wait_threads", "Threads whose waits are being followed" },
	{ OF_WAITS(wait_threads_missed), "wait_threads_missed_total",
	  "Times that there was no room for a thread, or for its last report" },
	{ OF_WAITS(wait_unseen_returns) },
	{ OF_WAITS(wait_weight), "wait_weight", "Waits are timed for one part in so many" },
	{ 0 },
};

int stats_json_put(json_t *object, const char *key, uint64_t value)
{
	return json_object_set_new(object, key, json_integer((json_int_t)value));
}

static int put_samples(json_t *root, const struct sample_stats *stats)
{
	json_t *incomplete = json_object();
	int failed = 0;

	for (enum stop stop = 0; stop < STOP_COUNT; stop++)
		if (stop_reason(stop) && stats->by_stop[stop])
			failed |=
				stats_json_put(incomplete, stop_reason(stop), stats->by_stop[stop]);
	failed |= stats_json_put(root, "complete", stats->by_stop[STOP_ROOT]);
	failed |= stats_json_put(root, "kernel_only", stats->by_stop[STOP_KERNEL_ONLY]);
	failed |= json_object_set_new(root, "incomplete", incomplete);
	failed |= stats_json_put(root, "filtered", stats->filtered);
	failed |= stats_json_put(root, "lost", stats->lost);
	return failed;
}

int stats_json_put_all(json_t *object, const struct statistic *table, const void *figures)
{
	int failed = 0;

	for (const struct statistic *row = table; row->key || row->metric; row++)
		if (row->key)
			failed |= stats_json_put(object, row->key, statistic_value(row, figures));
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
	if (stats_json_put_all(root, session_statistics, &stats) ||
	    (stats.has_waits && stats_json_put_all(root, wait_statistics, &stats.waits)) ||
	    put_samples(root, &stats.samples) ||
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
