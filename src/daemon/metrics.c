#include "daemon/metrics.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/live/stats_json.h"

#define PREFIX "pilotlight_"

#define OF_STORE(name) #name, offsetof(struct store_stats, name)
#define OF_UPLOADS(name) offsetof(struct upload_stats, name)

static const struct statistic store_statistics[] = {
	{ OF_STORE(windows_written), "windows_written_total", "Windows written to disk" },
	{ OF_STORE(windows_dropped), "windows_dropped_total", "Windows that could not be written" },
	{ OF_STORE(samples_dropped), "dropped_samples_total", "Samples in those windows" },
	{ 0 },
};

static const struct statistic upload_statistics[] = {
	{ "retries", OF_UPLOADS(retries), "upload_retries_total",
	  "Requests that must be made again" },
	{ NULL, OF_UPLOADS(bytes_sent), "upload_sent_bytes_total", "Size of accepted requests" },
	{ "queued", OF_UPLOADS(queued), "upload_queue_windows",
	  "Windows that wait to be uploaded" },
	{ NULL, OF_UPLOADS(queued_bytes), "upload_queue_bytes", "Their size on disk" },
	{ 0 },
};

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

static void put_all(FILE *out, const struct statistic *table, const void *figures)
{
	char name[128];

	for (const struct statistic *row = table; row->key || row->metric; row++) {
		if (!row->metric)
			continue;
		snprintf(name, sizeof(name), PREFIX "%s", row->metric);
		put(out, name, statistic_value(row, figures), row->help);
	}
}

static void put_seconds(FILE *out, const char *name, uint64_t nanoseconds, const char *help)
{
	describe(out, name, help);
	fprintf(out, "%s %" PRIu64 ".%09" PRIu64 "\n", name, nanoseconds / SECOND,
		nanoseconds % SECOND);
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
}

static void put_uploads(FILE *out, struct upload_stats stats)
{
	static const char fates[] = PREFIX "upload_windows_total";
	uint64_t now = clock_read(CLOCK_REALTIME);

	describe(out, fates, "Windows that have left the upload queue, by outcome");
	for (enum upload_fate fate = 0; fate < UPLOAD_FATES; fate++)
		put_labelled(out, fates, "outcome", upload_fate_name(fate), stats.windows[fate]);
	put_all(out, upload_statistics, &stats);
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
	struct store_stats store = store_stats(subject.store);
	struct session_stats session;

	session_get_stats(subject.session, &session);
	describe(out, PREFIX "build_info", "The version that is running");
	put_labelled(out, PREFIX "build_info", "version", VERSION, 1);
	put_samples(out, &session.samples);
	put_all(out, session_statistics, &session);
	if (session.has_waits)
		put_all(out, wait_statistics, &session.waits);
	put_all(out, store_statistics, &store);
	put(out, PREFIX "paused", subject.paused, "1 while the pause file stops sampling");
	put_seconds(out, PREFIX "sampling_period_seconds", session.period,
		    "Time between two ticks of a CPU, which --max-cpu may have lengthened");
	put(out, PREFIX "slowed", subject.is_slowed, "1 while --max-cpu lowers the frequency");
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
	failed |= stats_json_put_all(uploads, upload_statistics, &stats);
	return failed | json_object_set_new(root, "uploads", uploads);
}

int metrics_write_json(struct metrics_subject subject, FILE *out)
{
	json_auto_t *root = stats_json_of(subject.session);
	struct store_stats store = store_stats(subject.store);

	if (stats_json_put_all(root, store_statistics, &store) ||
	    json_object_set_new(root, "paused", json_boolean(subject.paused)) ||
	    json_object_set_new(root, "slowed", json_boolean(subject.is_slowed)) ||
	    (subject.uploader && put_uploads_json(root, uploader_stats(subject.uploader))))
		return -ENOMEM;
	return stats_json_write(root, out);
}
