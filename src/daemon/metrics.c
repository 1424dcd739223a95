#include "daemon/metrics.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/live/stats_json.h"

#define PREFIX "pilotlight_"

/* A name that ends in _total is a counter's. */
static void describe(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP %s %s.\n# TYPE %s %s\n", name, help, name,
		text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void put(FILE *out, const char *name, uint64_t value, const char *help)
{
	describe(out, name, help);
	fprintf(out, "%s %" PRIu64 "\n", name, value);
}

static void put_seconds(FILE *out, const char *name, uint64_t nanoseconds, const char *help)
{
	describe(out, name, help);
	fprintf(out, "%s %" PRIu64 ".%03" PRIu64 "\n", name, nanoseconds / SECOND,
		nanoseconds % SECOND / MILLISECOND);
}

/* `text` is one of our own, and needs no escapes. */
static void put_labelled(FILE *out, const char *name, const char *label, const char *text,
			 uint64_t value)
{
	fprintf(out, "%s{%s=\"%s\"} %" PRIu64 "\n", name, label, text, value);
}

static void put_samples(FILE *out, const struct sample_stats *stats)
{
	static const char outcomes[] = PREFIX "samples_total";
	static const char reasons[] = PREFIX "incomplete_samples_total";

	put(out, PREFIX "samples_taken_total", stats->samples, "Samples that the kernel took");
	describe(out, outcomes, "Samples of finished windows, by what became of them");
	put_labelled(out, outcomes, "outcome", "complete", stats->by_stop[STOP_ROOT]);
	put_labelled(out, outcomes, "outcome", "kernel_only", stats->by_stop[STOP_KERNEL_ONLY]);
	put_labelled(out, outcomes, "outcome", "incomplete", stats_incomplete(stats));
	put_labelled(out, outcomes, "outcome", "filtered", stats->filtered);
	put_labelled(out, outcomes, "outcome", "lost", stats->lost);
	describe(out, reasons, "Samples whose stack does not reach its root, by reason");
	for (enum stop stop = 0; stop < STOP_COUNT; stop++)
		if (stop_reason(stop))
			put_labelled(out, reasons, "reason", stop_reason(stop),
				     stats->by_stop[stop]);
	put(out, PREFIX "deferred_samples_total", stats->deferred,
	    "Samples whose stack was finished in user space");
}

static void put_machinery(FILE *out, const struct session_stats *stats)
{
	put(out, PREFIX "lost_records_total", stats->lost_records,
	    "Records of forks, execs and mappings that the kernel dropped");
	put(out, PREFIX "table_bytes", stats->table_bytes,
	    "Size of the unwind tables in the kernel");
	put(out, PREFIX "table_peak_bytes", stats->table_bytes_peak, "The most that it has been");
	put(out, PREFIX "tables", stats->tables_loaded, "Unwind tables in the kernel");
	put(out, PREFIX "tables_compiled_total", stats->tables_compiled, "Unwind tables compiled");
	put(out, PREFIX "table_evictions_total", stats->evictions,
	    "Unwind tables evicted from the kernel");
	put(out, PREFIX "processes", stats->processes, "Processes being followed");
	put(out, PREFIX "process_evictions_total", stats->process_evictions,
	    "Processes whose mappings were evicted from the kernel");
	put(out, PREFIX "modules", stats->modules, "Binaries and libraries known");
}

static void put_store(FILE *out, struct store_stats stats)
{
	put(out, PREFIX "windows_written_total", stats.windows_written, "Windows written to disk");
	put(out, PREFIX "windows_dropped_total", stats.windows_dropped,
	    "Windows that could not be written");
	put(out, PREFIX "dropped_samples_total", stats.samples_dropped, "Samples in those windows");
}

static void put_uploads(FILE *out, struct upload_stats stats)
{
	static const char fates[] = PREFIX "upload_windows_total";
	uint64_t now = clock_read(CLOCK_REALTIME);

	describe(out, fates, "Windows that have left the upload queue, by outcome");
	for (enum upload_fate fate = 0; fate < UPLOAD_FATES; fate++)
		put_labelled(out, fates, "outcome", upload_fate_name(fate), stats.windows[fate]);
	put(out, PREFIX "upload_retries_total", stats.retries, "Requests that must be made again");
	put(out, PREFIX "upload_sent_bytes_total", stats.bytes_sent, "Size of accepted requests");
	put(out, PREFIX "upload_queue_windows", stats.queued, "Windows that wait to be uploaded");
	put(out, PREFIX "upload_queue_bytes", stats.queued_bytes, "Their size on disk");
	put_seconds(out, PREFIX "upload_queue_age_seconds",
		    stats.queued ? now - MIN(now, stats.oldest_queued) : 0,
		    "Time since the oldest of them began");
}

static uint64_t cpu_time_of(struct rusage usage)
{
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

/* Of those that have been reaped, and those alive. COMMAND is a child too, but no helper. */
static uint64_t cpu_time_of_helpers(void)
{
	char children[1024] = "", *rest = children;
	struct rusage reaped = { 0 };

	getrusage(RUSAGE_CHILDREN, &reaped);
	(void)file_read_line("/proc/thread-self/children", children, sizeof(children));

	uint64_t total = cpu_time_of(reaped);

	for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10)) > 0;) {
		char path[32], name[COMM_SIZE + 1];
		struct timespec time;
		clockid_t clock;

		snprintf(path, sizeof(path), "/proc/%d/comm", pid);
		if (file_read_line(path, name, sizeof(name)) == 0 && text_after(name, "pl-") &&
		    clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0)
			total += timespec_nanoseconds(time);
	}
	return total;
}

static void put_own_cost(FILE *out)
{
	char pages[128] = "";

	put_seconds(out, "process_cpu_seconds_total", clock_read(CLOCK_PROCESS_CPUTIME_ID),
		    "CPU time of the daemon itself");
	put_seconds(out, PREFIX "helper_cpu_seconds_total", cpu_time_of_helpers(),
		    "CPU time of its helper processes");
	if (file_read_line("/proc/self/statm", pages, sizeof(pages)) == 0 && strchr(pages, ' '))
		put(out, "process_resident_memory_bytes",
		    strtoull(strchr(pages, ' '), NULL, 10) * getpagesize(),
		    "Resident memory of the daemon itself");
}

void metrics_write_text(struct metrics_subject subject, FILE *out)
{
	struct session_stats session;

	session_get_stats(subject.session, &session);
	describe(out, PREFIX "build_info", "The version that is running");
	put_labelled(out, PREFIX "build_info", "version", VERSION, 1);
	put_samples(out, &session.samples);
	put_machinery(out, &session);
	put_store(out, store_stats(subject.store));
	if (subject.uploader)
		put_uploads(out, uploader_stats(subject.uploader));
	put_own_cost(out);
}

static int put_uploads_json(json_t *root, struct upload_stats stats)
{
	json_t *uploads = json_object();
	int failed = 0;

	for (enum upload_fate fate = 0; fate < UPLOAD_FATES; fate++)
		failed |= stats_json_put(uploads, upload_fate_name(fate), stats.windows[fate]);
	failed |= stats_json_put(uploads, "queued", stats.queued);
	failed |= stats_json_put(uploads, "retries", stats.retries);
	return failed | json_object_set_new(root, "uploads", uploads);
}

int metrics_write_json(struct metrics_subject subject, FILE *out)
{
	json_auto_t *root = stats_json_of(subject.session);
	struct store_stats store = store_stats(subject.store);

	if (stats_json_put(root, "windows_written", store.windows_written) ||
	    stats_json_put(root, "windows_dropped", store.windows_dropped) ||
	    stats_json_put(root, "samples_dropped", store.samples_dropped) ||
	    (subject.uploader && put_uploads_json(root, uploader_stats(subject.uploader))))
		return -ENOMEM;
	return stats_json_write(root, out);
}
