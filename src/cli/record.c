#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/sampling.h"
#include "collect/live/host.h"
#include "collect/live/summary.h"
#include "profile/stored.h"

#define DEFAULT_OUTPUT "profile.pb.gz"
#define EARLIER_OUTPUT "profile.old.pb.gz"
#define HEARTBEAT (250 * MILLISECOND)
/* There is no next window to hurry for, and a large program's names can take a while. */
#define PATIENCE (20 * SECOND)
#define DOWNLOAD_PATIENCE (5 * SECOND)

struct recording {
	struct sampling sampling;
	struct outputs outputs;
	struct time_choice time;
	uint64_t duration; /* or 0 */

	struct capture_target capture;
	struct draft capture_draft;
	struct session *session;
	struct timer heartbeat;
	uint64_t started_at;
	bool shows_progress;
	bool is_whole_run;
	bool keeps_earlier;
	bool failed;
};

static const struct cli_option record_options[] = {
	{ "duration", 'd', "DURATION", option_duration, offsetof(struct recording, duration), NULL,
	  "stop after this long, such as 30s; COMMAND runs on" },
	{ "frequency", 'F', "HZ", option_count,
	  offsetof(struct recording, sampling.sampler.frequency), "99",
	  "samples a second on each CPU" },
	{ 0 },
};

static int write_profile(const struct recording *recording, const struct profile *profile)
{
	struct profile marked = *profile; /* borrows all of its records */

	marked.is_whole_run = recording->is_whole_run;
	return outputs_write(&recording->outputs, &marked, recording->time);
}

static void on_profile(void *context, const struct profile *profile)
{
	struct recording *recording = context;
	struct session_stats stats;

	recording->sampling.finished = true;
	if (recording->keeps_earlier && profile && rename(DEFAULT_OUTPUT, EARLIER_OUTPUT) < 0 &&
	    errno != ENOENT)
		log_warning(last_error(),
			    "cannot keep the earlier profile as " EARLIER_OUTPUT ": %m");
	recording->failed = !profile || write_profile(recording, profile) < 0;
	recording->failed |= session_finish_capture(recording->session) < 0;
	recording->failed |= sampling_write_stats(&recording->sampling, recording->session) < 0;
	session_get_stats(recording->session, &stats);
	if (!recording->failed)
		print_summary(&stats.samples, profile, &recording->outputs);
}

static void stop(void *context)
{
	struct recording *recording = context;
	struct collection_request request = {
		.is_window = true, .patience = PATIENCE, .done = on_profile, .context = recording
	};

	recording->is_whole_run = sampling_saw_whole_run(&recording->sampling);
	timer_set(&recording->heartbeat, NEVER);
	session_stop(recording->session);
	if (recording->shows_progress)
		clear_progress();
	if (session_collect(recording->session, &request) < 0)
		recording->failed = recording->sampling.finished = true;
}

static void on_heartbeat(void *context)
{
	struct recording *recording = context;
	uint64_t now = clock_now();
	uint64_t end = recording->duration ? recording->started_at + recording->duration : NEVER;
	struct session_stats stats;

	if (now >= end || session_flush_capture(recording->session) < 0 ||
	    (sampling_ends_with_pids(&recording->sampling) &&
	     !session_has_pids(recording->session))) {
		sampling_stop(&recording->sampling);
		return;
	}
	if (recording->shows_progress) {
		session_get_stats(recording->session, &stats);
		print_progress(&stats.samples, now - recording->started_at, recording->duration);
	}
	if (recording->shows_progress || recording->sampling.pids.count || recording->capture.name)
		end = MIN(end, now + HEARTBEAT);
	timer_set(&recording->heartbeat, end);
}

static int open_capture(struct recording *recording, const char *path)
{
	struct stat status;
	int r = output_open(&recording->capture_draft, path, true);

	if (r < 0)
		return r;

	int fd = fcntl(fileno(recording->capture_draft.stream), F_DUPFD_CLOEXEC, 0);

	if (fd < 0 || fstat(fd, &status) < 0)
		return log_error(last_error(), "cannot write %s: %m", path);
	recording->capture =
		text_equal(path, "-")
			? (struct capture_target){ "to standard output", fd, true }
			: (struct capture_target){ path, fd, !S_ISREG(status.st_mode) };
	return 0;
}

/* A capture on standard output has it to itself: what COMMAND prints goes to standard error. */
static int claim_standard_output(struct recording *recording, int failure)
{
	const char *path = outputs_capture(&recording->outputs);

	if (!path || !text_equal(path, "-"))
		return -1;
	if (isatty(STDOUT_FILENO))
		return usage_error(&record_command, "perf.data is not for a terminal; pipe it to "
						    "'pilotlight report -', or name a file");
	return open_capture(recording, path) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ? failure
											   : -1;
}

/*
 * A capture gets its name as soon as sampling has begun, so that it outlives a kill. Before that,
 * a failure leaves an earlier file alone.
 */
static int start_session(struct recording *recording, struct session_options *options)
{
	const char *path = outputs_capture(&recording->outputs);
	int r = path && !recording->capture.name ? open_capture(recording, path) : 0;

	options->capture = recording->capture;
	if (r == 0)
		r = session_start(recording->sampling.loop, options, &recording->session);
	return r == 0 && path ? output_commit(&recording->capture_draft, path) : r;
}

static bool record(struct recording *recording)
{
	struct sampling *sampling = &recording->sampling;
	struct session_options options = sampling_session_options(sampling);

	options.detail = outputs_need_times(&recording->outputs) ? DETAIL_TIME : DETAIL_THREAD;
	options.naming.download_patience = DOWNLOAD_PATIENCE;
	sampling->stop = stop;
	sampling->context = recording;
	if (sampling_stop_on_hangup(sampling) < 0 ||
	    timer_init(&recording->heartbeat, sampling->loop, on_heartbeat, recording) < 0 ||
	    start_session(recording, &options) < 0)
		return false;
	host_warn(&options.sampler);
	if (options.sampler.off_cpu && recording->capture.name &&
	    recording->outputs.paths.count == 1)
		log_warning(0,
			    "a capture cannot hold time off the CPU; add -o FILE.pb.gz to keep it");
	recording->started_at = clock_now();
	recording->shows_progress = isatty(STDERR_FILENO);
	if (!recording->shows_progress && !sampling->child.pid)
		log_info("profiling%s", recording->duration ? "" : " until SIGINT or SIGTERM");
	timer_set(&recording->heartbeat, 0);
	return sampling_run(sampling) && !recording->failed;
}

static void recording_release(struct recording *recording)
{
	timer_release(&recording->heartbeat);
	draft_discard(&recording->capture_draft);
	sampling_release(&recording->sampling);
	outputs_release(&recording->outputs);
}

static int run(int argc, char **argv)
{
	CLEANUP(recording_release)
	struct recording recording = { .outputs = { .is_private = true, .may_capture = true },
				       .capture.fd = -1 };
	const struct option_group groups[] = {
		{ "Options", record_options, &recording },
		{ NULL, sampling_options, &recording.sampling },
		{ "Output (" DEFAULT_OUTPUT ")", output_options, &recording.outputs },
		{ NULL, time_options, &recording.time },
		{ "Scope (COMMAND, or else everything)", scope_options, &recording.sampling },
		{ "Names", symbols_options, &recording.sampling.naming },
		{ NULL, naming_options, &recording.sampling.naming },
		{ "Host", host_options, &recording.sampling },
		{ 0 },
	};
	struct operands operands;
	int status = options_parse(&record_command, groups, argc, argv, &operands);

	recording.sampling.sampler.off_cpu |= recording.time.kind != TIME_CPU;
	if (status < 0)
		status = claim_standard_output(&recording,
					       operands.command ? EXIT_OWN_FAILURE : EXIT_FAILURE);
	if (status < 0)
		status = sampling_prepare(&recording.sampling, &record_command, &operands);
	if (status >= 0)
		return status;
	recording.keeps_earlier = !recording.outputs.paths.count;
	if (recording.keeps_earlier && array_push(&recording.outputs.paths, DEFAULT_OUTPUT) < 0)
		return sampling_status(&recording.sampling, true);
	status = outputs_check(&record_command, &recording.outputs);
	if (status == EXIT_USAGE)
		return status;

	bool failed = status >= 0 || !record(&recording);

	/* COMMAND may run on for long after -d, and should not bear the profiler meanwhile. */
	session_free(TAKE(recording.session));
	closep(&recording.capture.fd);
	return sampling_status(&recording.sampling, failed);
}

const struct command record_command = {
	"record",
	"[-- COMMAND...]",
	"Take one profile, until the time is up, COMMAND ends or Ctrl-C",
	run,
};
