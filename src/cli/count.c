#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/sampling.h"
#include "collect/count/preload.h"
#include "collect/count/probes.h"
#include "collect/live/host.h"
#include "collect/live/scope.h"

#define HEARTBEAT (250 * MILLISECOND)
#define MAX_UNFORCED_PROBES 500
/* A probe's cost a call, in microseconds: on bare metal, and in a slow virtual machine. */
#define LEAST_COST 1
#define MOST_COST 20
#define HIGH_RATE 5000 /* calls a second */

struct counting {
	struct sampling sampling;
	struct outputs outputs;
	string_list patterns;
	uint64_t duration; /* or 0 */
	bool force;

	struct calls calls;
	struct preload preload;
	struct probes *probes; /* NULL if the library counts */
	struct timer heartbeat;
	uint64_t started_at;
	uint64_t rate_checked_at;
	uint64_t hits_checked;
	bool warned_of_rate;
};

#define AT(member) offsetof(struct counting, member)

static const struct cli_option count_options[] = {
	{ "probe", 0, "BINARY:GLOB", option_strings, AT(patterns), NULL,
	  "count these functions with uprobes; without it, COMMAND needs -finstrument-functions" },
	{ "force", 0, NULL, option_flag, AT(force), NULL, "set the probes, however many match" },
	{ "duration", 'd', "DURATION", option_duration, AT(duration), NULL,
	  "stop after this long, such as 30s; COMMAND runs on" },
	{ "run-as", 0, "USER", option_string, AT(sampling.run_as), NULL,
	  "run COMMAND as this user" },
	{ 0 },
};

static const struct cli_option probe_scope_options[] = {
	{ "pid", 'p', "PID[,PID]", option_pids, AT(sampling.pids), NULL,
	  "these processes, their threads and their descendants" },
	{ "cgroup", 0, "PATH", option_strings, AT(sampling.cgroups), NULL,
	  "this cgroup and all below it" },
	{ "all", 'a', NULL, option_flag, AT(sampling.sampler.scope.all), NULL,
	  "the whole pid namespace, as with no scope at all" },
	{ 0 },
};

static bool has_scope(const struct sampling *sampling)
{
	return sampling->pids.count || sampling->cgroups.count || sampling->sampler.scope.all;
}

static void warn_of_rate(struct counting *counting, uint64_t now)
{
	struct probe_totals totals = probes_totals(counting->probes);
	uint64_t hits = totals.calls + totals.strays;
	double rate = (double)(hits - counting->hits_checked) * SECOND /
		      (double)MAX(now - counting->rate_checked_at, HEARTBEAT);

	counting->rate_checked_at = now;
	counting->hits_checked = hits;
	if (rate < HIGH_RATE)
		return;
	counting->warned_of_rate = true;
	log_warning(
		0,
		"the probes are hit %.0f times a second%s, and each hit costs its caller about %d "
		"to %d "
		"microseconds: some %.1f%% of a CPU, or more. Probe fewer functions, or build with "
		"-finstrument-functions and count without --probe",
		rate, totals.strays ? ", out of scope too" : "", LEAST_COST, MOST_COST,
		rate * LEAST_COST / 1e4);
}

static void on_heartbeat(void *context)
{
	struct counting *counting = context;
	uint64_t now = clock_now();
	uint64_t end = counting->duration ? counting->started_at + counting->duration : NEVER;

	if (now >= end ||
	    (sampling_ends_with_pids(&counting->sampling) && !probes_have_pids(counting->probes))) {
		sampling_stop(&counting->sampling);
		return;
	}
	if (counting->probes && !counting->warned_of_rate &&
	    now >= counting->rate_checked_at + SECOND)
		warn_of_rate(counting, now);
	timer_set(&counting->heartbeat, MIN(end, now + HEARTBEAT));
}

static void stop(void *context)
{
	struct counting *counting = context;

	timer_set(&counting->heartbeat, NEVER);
	counting->sampling.finished = true;
}

static int choose_probes(struct counting *counting)
{
	int r = probes_new(&counting->calls, &counting->probes);

	for (size_t i = 0; r == 0 && i < counting->patterns.count; i++)
		r = probes_choose(counting->probes, counting->patterns.items[i]);
	if (r == 0 && !counting->force && probes_count(counting->probes) > MAX_UNFORCED_PROBES)
		return log_error(
			-E2BIG,
			"%zu functions match, and more than %d probes can slow a program a "
			"hundredfold; narrow the glob, or give --force",
			probes_count(counting->probes), MAX_UNFORCED_PROBES);
	return r;
}

static int set_probes(struct counting *counting)
{
	struct sampler_options options = sampling_session_options(&counting->sampling).sampler;

	if (scope_check(&options.scope) < 0 || choose_probes(counting) < 0 ||
	    probes_attach(counting->probes, &options) < 0)
		return -ECANCELED;
	if (!counting->sampling.child.pid)
		log_info("counting the calls of %zu function%s%s", probes_count(counting->probes),
			 probes_count(counting->probes) == 1 ? "" : "s",
			 counting->duration ? "" : ", until SIGINT or SIGTERM");
	return 0;
}

static int collect(struct counting *counting)
{
	struct calls *calls = &counting->calls;
	uint64_t now = clock_now();

	if (counting->probes && !counting->warned_of_rate)
		warn_of_rate(counting, now);

	int r = counting->probes ? probes_collect(counting->probes)
				 : preload_collect(&counting->preload, calls);

	if (r < 0)
		return r;
	if (!calls->functions.count && !counting->probes)
		return log_error(-ENODATA,
				 "%s called no instrumented function; build it with "
				 "-finstrument-functions and link it dynamically, or count without "
				 "rebuilding with --probe BINARY:GLOB",
				 counting->sampling.child.name);
	if (!calls->functions.count)
		log_info("none of the probed functions was called");
	profile_set_time(calls->profile, clock_to_wall(counting->started_at),
			 now - counting->started_at);
	return calls_finish(calls);
}

struct report {
	const struct calls *calls;
	const struct format *format;
};

/* The tables have columns of their own. Any other format is written from the profile. */
static int write_report(const void *content, FILE *out)
{
	static const char *const tables[] = {
		[GRID_TEXT] = "text", [GRID_CSV] = "csv", [GRID_JSON] = "json"
	};
	const struct report *report = content;

	for (size_t style = 0; style < ARRAY_SIZE(tables); style++) {
		if (text_equal(report->format->name, tables[style])) {
			calls_write_table(report->calls, style, out);
			fputs(style == GRID_JSON ? "\n" : "", out);
			return 0;
		}
	}
	return report->format->write(report->calls->profile, out);
}

static bool write_reports(const struct counting *counting)
{
	const struct outputs *outputs = &counting->outputs;
	bool good = true;

	for (size_t i = 0; i < outputs->paths.count; i++) {
		const char *path = outputs->paths.items[i];
		struct report report = { &counting->calls, outputs_format(outputs, path) };

		good &= output_write(path, outputs->is_private, write_report, &report) == 0;
	}
	return good;
}

static bool count(struct counting *counting, char **command)
{
	struct sampling *sampling = &counting->sampling;
	bool uses_probes = counting->patterns.count;

	sampling->stop = stop;
	sampling->context = counting;
	if ((uses_probes ? host_require(&sampling->sampler) : preload_prepare(&counting->preload)) <
		    0 ||
	    sampling_launch(sampling, command) < 0 || sampling_stop_on_hangup(sampling) < 0 ||
	    calls_init(&counting->calls, &sampling->naming) < 0 ||
	    timer_init(&counting->heartbeat, sampling->loop, on_heartbeat, counting) < 0 ||
	    (uses_probes && set_probes(counting) < 0))
		return false;
	counting->started_at = counting->rate_checked_at = clock_now();
	timer_set(&counting->heartbeat, 0);
	return sampling_run(sampling) && collect(counting) == 0 && write_reports(counting);
}

static int check_usage(struct counting *counting, const struct operands *operands)
{
	struct outputs *outputs = &counting->outputs;
	int status = sampling_check_operands(&counting->sampling, &count_command, operands);

	if (status >= 0)
		return status;
	if (!counting->patterns.count && (!operands->command || has_scope(&counting->sampling)))
		return usage_error(&count_command,
				   "give --probe BINARY:GLOB, or else only a command "
				   "built with -finstrument-functions, after '--'");
	for (size_t i = 0; i < counting->patterns.count; i++) {
		const char *pattern = counting->patterns.items[i];

		if (!strchr(pattern, ':') || pattern[0] == ':' || text_ends_with(pattern, ":"))
			return usage_error(&count_command,
					   "--probe takes BINARY:GLOB, such as "
					   "'./server:parse_*', not '%s'",
					   pattern);
	}
	if (!outputs->paths.count && array_push(&outputs->paths, "-") < 0)
		return EXIT_FAILURE;
	for (size_t i = 0; i < outputs->paths.count; i++)
		if (!outputs->format && text_equal(outputs->paths.items[i], "-"))
			outputs->format = "text";
	status = outputs_check(&count_command, outputs);
	return status == EXIT_FAILURE && operands->command ? EXIT_OWN_FAILURE : status;
}

static void counting_release(struct counting *counting)
{
	preload_release(&counting->preload);
	calls_release(&counting->calls);
	timer_release(&counting->heartbeat);
	sampling_release(&counting->sampling);
	outputs_release(&counting->outputs);
	free(counting->patterns.items);
}

static int run(int argc, char **argv)
{
	/* Private, since run-time addresses would help an attack on a running process. */
	CLEANUP(counting_release) struct counting counting = { .outputs.is_private = true };
	const struct option_group groups[] = {
		{ "Options", count_options, &counting },
		{ "Output (text, on standard output)", output_options, &counting.outputs },
		{ "Scope of --probe (COMMAND, or else everything)", probe_scope_options,
		  &counting },
		{ "Names", naming_options, &counting.sampling.naming },
		{ "Host", host_options, &counting.sampling },
		{ 0 },
	};
	struct operands operands;
	int status = options_parse(&count_command, groups, argc, argv, &operands);

	if (status < 0)
		status = check_usage(&counting, &operands);
	if (status >= 0)
		return status;

	bool failed = !count(&counting, operands.command);

	probes_free(TAKE(counting.probes));
	if (operands.command && !counting.sampling.child.pid)
		return EXIT_OWN_FAILURE;
	return sampling_status(&counting.sampling, failed);
}

const struct command count_command = {
	"count",
	"[-- COMMAND...]",
	"Count every call of chosen functions, or of all instrumented ones",
	run,
};
