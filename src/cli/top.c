#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "cli/commands.h"
#include "cli/query.h"
#include "cli/sampling.h"
#include "collect/live/host.h"
#include "query/explain.h"
#include "tui/display.h"
#include "tui/screen.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define FIRST_GLIMPSE (500 * MILLISECOND) /* a screen does not stay blank for a whole interval */
#define PATIENCE (5 * SECOND)		  /* for a window's stacks and names */
#define WRITER_GRACE (5 * SECOND)	  /* for perf to finish, after a Ctrl-C that it got too */

struct top {
	struct sampling sampling;
	struct query query;
	uint64_t interval;
	uint64_t duration; /* or 0 */

	struct display display;
	bool has_screen;
	bool failed;
	struct timer deadline;

	/* Of live samples. */
	struct session *session;
	struct timer refresh;
	uint64_t next_refresh;
};

#define AT(member) offsetof(struct top, member)

static const struct cli_option top_options[] = {
	{ "interval", 0, "DURATION", option_duration, AT(interval), "2s", "refresh this often" },
	{ "duration", 'd', "DURATION", option_duration, AT(duration), NULL,
	  "stop after this long; COMMAND runs on" },
	{ "frequency", 'F', "HZ", option_count, AT(sampling.sampler.frequency), "99",
	  "samples a second on each CPU" },
	{ "by", 0, "LABEL", option_string, AT(query.by), NULL,
	  "list this label, such as pod or service, in place of processes" },
	{ 0 },
};

/* As Ctrl-C would, if the process group is ours to interrupt: a shell script needs that. */
static void interrupt_command(const struct child *child)
{
	kill(getpgrp() == getpid() ? 0 : child->pid, SIGINT);
	signal(SIGINT, SIG_IGN); /* drops our own copy, which the loop would pass on */
}

/* Ends at once, and leaves nothing in the terminal. */
static void quit(void *context)
{
	struct top *top = context;
	struct sampling *sampling = &top->sampling;

	sampling->finished = sampling->stopping = true;
	if (sampling->child.pid && !sampling->child.reaped)
		interrupt_command(&sampling->child);
}

/* A reader that has had enough, such as head(1), is no failure. */
static void show(struct top *top, const struct profile *window, const char *state)
{
	int r = window ? display_add(&top->display, window, state) : -ENOMEM;

	if (r < 0) {
		top->failed = r != -EPIPE;
		top->sampling.finished = top->sampling.stopping = true;
	}
}

static void on_deadline(void *context)
{
	struct top *top = context;

	if (top->session)
		sampling_stop(&top->sampling);
	else
		quit(top);
}

/* Runs the loop until `finished`. `stop` becomes that of struct sampling. */
static bool watch(struct top *top, void (*stop)(void *context))
{
	struct sampling *sampling = &top->sampling;

	sampling->stop = stop;
	sampling->context = top;
	if (timer_init(&top->deadline, sampling->loop, on_deadline, top) < 0)
		return false;
	timer_set(&top->deadline, top->duration ? clock_now() + top->duration : NEVER);
	return sampling_run(sampling) && !top->failed;
}

static int open_display(struct top *top)
{
	return top->has_screen ? display_open(&top->display, top->sampling.loop, quit, top) : 0;
}

static void collect(struct top *top, void (*done)(void *context, const struct profile *window))
{
	struct collection_request request = {
		.is_window = true, .patience = PATIENCE, .done = done, .context = top
	};

	if (session_collect(top->session, &request) < 0)
		show(top, NULL, NULL);
}

static void show_live(struct top *top, const struct profile *window)
{
	struct session_stats stats;

	session_get_stats(top->session, &stats);
	top->display.lost = stats.samples.lost;
	show(top, window, "live");
}

static void on_window(void *context, const struct profile *window)
{
	struct top *top = context;

	show_live(top, window);
	if (top->sampling.stopping)
		return;
	top->next_refresh = MAX(top->next_refresh + top->interval, clock_now());
	timer_set(&top->refresh, top->next_refresh);
}

static void on_refresh(void *context)
{
	struct top *top = context;

	if (sampling_ends_with_pids(&top->sampling) && !session_has_pids(top->session))
		sampling_stop(&top->sampling);
	else
		collect(top, on_window);
}

/* What was on the screen last stays in the terminal, as tables. */
static void on_last_window(void *context, const struct profile *window)
{
	struct top *top = context;

	display_close(&top->display);
	show_live(top, window);
	if (top->display.lost)
		log_warning(0, "%" PRIu64 " samples were lost; lower -F", top->display.lost);
	top->failed |= sampling_write_stats(&top->sampling, top->session) < 0;
	top->sampling.finished = true;
}

static void stop_live(void *context)
{
	struct top *top = context;

	timer_set(&top->refresh, NEVER);
	session_stop(top->session);
	collect(top, on_last_window);
}

static bool watch_live(struct top *top)
{
	struct session_options options = sampling_session_options(&top->sampling);

	options.detail = DETAIL_THREAD;
	options.sampler.off_cpu |= top->query.time.kind != TIME_CPU;
	if (timer_init(&top->refresh, top->sampling.loop, on_refresh, top) < 0 ||
	    session_start(top->sampling.loop, &options, &top->session) < 0 || open_display(top) < 0)
		return false;
	host_warn(&options.sampler);
	top->next_refresh =
		clock_now() + (top->has_screen ? MIN(top->interval, FIRST_GLIMPSE) : top->interval);
	timer_set(&top->refresh, top->next_refresh);
	return watch(top, stop_live);
}

static bool watch_file(struct top *top, char *path)
{
	struct sources sources = query_sources(&top->query, &path, 1);
	CLEANUP(profile_freep) struct profile *profile = NULL;
	CLEANUP(profile_freep) struct profile *both_times = NULL;
	bool is_private = false;

	sources.reshaping.frames = FRAMES_USUAL;
	sources.both_times = &both_times;
	if (sources_load(&sources, &profile, &is_private) < 0 ||
	    explain_rows(profile, &top->display.owners) < 0)
		return false;
	if (top->has_screen && (sampling_launch(&top->sampling, NULL) < 0 || open_display(top) < 0))
		return false;
	show(top, both_times ?: profile, "recorded");
	return top->has_screen ? watch(top, quit) : !top->failed;
}

static int on_stream_window(void *context, const struct perf_reader *reader,
			    const struct profile *window)
{
	struct top *top = context;

	top->display.lost = reader->lost_samples;
	if (!top->sampling.finished)
		show(top, window, "from perf");
	return 0;
}

/* A screen stays, for the user to look at. */
static void on_stream_end(void *context, int error)
{
	struct top *top = context;

	top->failed |= error < 0;
	if (top->has_screen && !top->failed)
		browser_set_state(top->display.browser, "ended");
	else
		quit(top);
}

static void stop_stream(void *context)
{
	struct top *top = context;

	timer_set(&top->deadline, top->has_screen ? 0 : clock_now() + WRITER_GRACE);
}

static bool watch_stream(struct top *top, const char *path)
{
	CLEANUP(input_close)
	struct input input = { .from = top->query.range.from,
			       .to = top->query.range.to,
			       .step = top->interval,
			       .recording = &top->query.recording.choices };
	CLEANUP(replay_freep) struct replay *replay = NULL;

	if (top->query.time.kind != TIME_CPU)
		return log_error(false,
				 "perf.data holds no time off the CPU; watch live, with --off-cpu");
	if (input_open(&input, path) < 0)
		return false;
	if (!perf_recognise(input.bytes.data, input.bytes.size)) {
		input_error(&input, -EINVAL, "%s; a pipe must come from 'perf record -o -'",
			    input.bytes.size ? "it is not perf.data" : "it is empty");
		return false;
	}

	struct replay_options options = recording_replay_options(&input);

	options.on_window = on_stream_window;
	options.on_end = on_stream_end;
	options.context = top;
	return sampling_launch(&top->sampling, NULL) >= 0 &&
	       replay_start(top->sampling.loop, &options, &replay) >= 0 && open_display(top) >= 0 &&
	       watch(top, stop_stream);
}

static bool is_stream(const char *path)
{
	struct stat status;

	return (text_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) == 0 &&
	       (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static bool watch_input(struct top *top, char *path)
{
	top->query.recording.choices.naming = top->sampling.naming;
	return is_stream(path) ? watch_stream(top, path) : watch_file(top, path);
}

/* An INPUT has no session to apply --comm and --module, so they join the query. */
static int choose(struct top *top, bool has_input)
{
	const struct sampling *sampling = &top->sampling;
	struct query *query = &top->query;
	int r = 0;

	if (top->interval < SHORTEST_INTERVAL)
		return usage_error(&top_command, "--interval must be at least 100ms");
	if (!has_input && (query->recording.choices.event || query->recording.choices.root))
		return usage_error(&top_command, "--event and --root need perf.data as INPUT");
	if (!has_input && (query->from || query->to))
		return usage_error(&top_command,
				   "--from and --to need an INPUT, such as the daemon's folder");
	for (size_t i = 0; has_input && i < sampling->processes.count; i++)
		r |= selection_add_glob(&query->selection, LABEL_PROCESS,
					sampling->processes.items[i]);
	for (size_t i = 0; has_input && i < sampling->modules.count; i++)
		r |= array_push(&query->selection.modules, sampling->modules.items[i]);
	if (r < 0)
		return log_error(EXIT_FAILURE, "out of memory");
	breakdown_set_key(&top->display.owners, query->by ?: LABEL_PROCESS);
	if (!breakdown_by_label(top->display.owners.by))
		return usage_error(
			&top_command,
			"--by takes a label here; functions and modules have their own pages");
	/* An entry is known by its name alone, and the threads of a pool share theirs. */
	if (top->display.owners.by == BY_THREAD || top->display.owners.by == BY_CPU)
		top->display.owners.by = BY_LABEL;
	top->display.filter = &query->filter;
	top->display.time = query->time;
	top->display.utc = query->utc;
	return query_choose(query, &top_command);
}

static int check_input(const struct sampling *sampling, const struct operands *operands)
{
	if (operands->count > 1)
		return usage_error(&top_command,
				   "unexpected '%s'; a command to run goes after '--'",
				   operands->words[1]);
	if (operands->command || sampling->run_as || sampling->pids.count ||
	    sampling->cgroups.count || sampling->rules.count || sampling->sampler.scope.all ||
	    sampling->stats || sampling->sampler.off_cpu)
		return usage_error(&top_command,
				   "an INPUT has been sampled already; of the scope's "
				   "options it takes only --comm and --module");
	return -1;
}

static void top_release(struct top *top)
{
	display_release(&top->display);
	timer_release(&top->deadline);
	sampling_release(&top->sampling);
	query_release(&top->query);
}

static int run(UNUSED int argc, char **argv)
{
	CLEANUP(top_release) struct top top = { 0 };
	const struct option_group groups[] = {
		{ "Options", top_options, &top },
		{ NULL, sampling_options, &top.sampling },
		{ "Scope (COMMAND, or else everything)", scope_options, &top.sampling },
		{ "Which samples; times are for an INPUT", query_range_options, &top.query },
		{ NULL, time_options, &top.query.time },
		{ "perf.data as INPUT", recording_options, &top.query.recording.choices },
		{ "Names", naming_options, &top.sampling.naming },
		{ "Host", host_options, &top.sampling },
		{ 0 },
	};
	struct operands operands;
	int status = recording_parse_options(&top.query.recording, &top_command, groups, argv,
					     &operands);

	if (status < 0)
		status = choose(&top, operands.count);
	if (status >= 0)
		return status;
	top.has_screen = top.sampling.child.has_no_terminal = screen_is_possible();
	status = operands.count ? check_input(&top.sampling, &operands)
				: sampling_prepare(&top.sampling, &top_command, &operands);
	if (status >= 0)
		return status;

	bool failed = !(operands.count ? watch_input(&top, operands.words[0]) : watch_live(&top));

	/* COMMAND may run on for long after -d. */
	display_close(&top.display);
	timer_release(&top.refresh);
	session_free(TAKE(top.session));
	if (top.has_screen && !failed && top.sampling.child.pid && !top.sampling.child.reaped)
		log_info("waiting for %s to end", top.sampling.child.name);
	return sampling_status(&top.sampling, failed);
}

const struct command top_command = {
	"top",
	"[INPUT | -- COMMAND...]",
	"Watch the busiest functions: live, from 'perf record -o -', or in a file",
	run,
};
