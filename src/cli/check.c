#include <inttypes.h>
#include <limits.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/sampling.h"
#include "sampler/host.h"
#include "sampler/scope.h"
#include "session/examine.h"
#include "session/trial.h"

#define POOR_PERCENT 50

static const struct cli_option check_options[] = {
	{ "pid", 'p', "PID[,PID]", option_pids, offsetof(struct sampling, pids), NULL,
	  "also check that these processes can be unwound and named" },
	{ 0 },
};

enum verdict {
	GOOD,
	POOR,
	BAD
};

/* Returns false for BAD. */
static bool print_verdict(enum verdict verdict, const char *subject, const char *detail)
{
	static const char *const words[] = { "ok", "warning", "FAILED" };
	char line[PATH_MAX + 512];

	snprintf(line, sizeof(line), "%-8s%s%s%s", words[verdict], subject, detail ? ": " : "",
		 detail ? detail : "");
	text_clean(line, strlen(line));
	puts(line);
	fflush(stdout);
	return verdict != BAD;
}

static bool check_host(const struct sampler_options *options)
{
	bool good = true;

	for (const struct host_check *check = host_checks; check->subject; check++) {
		const char *problem = check->problem(options);

		good &= print_verdict(!problem	     ? GOOD
				      : check->fatal ? BAD
						     : POOR,
				      check->subject, problem);
	}
	return good;
}

static bool check_sampling(sd_event *loop, const struct sampler_options *sampler)
{
	struct sample_stats trial;
	char detail[128];

	if (trial_run(loop, sampler, &trial) < 0)
		return print_verdict(BAD, "sampling",
				     "it cannot be started; the cause is on standard error");
	if (!trial.samples)
		return print_verdict(BAD, "sampling", TRIAL_NO_SAMPLES);
	snprintf(detail, sizeof(detail),
		 "%" PRIu64 " of %" PRIu64 " trial samples had a whole stack%s",
		 trial.by_stop[STOP_ROOT], trial.samples,
		 trial.by_stop[STOP_ROOT] ? "" : "; --verbose shows why");
	return print_verdict(trial.by_stop[STOP_ROOT] ? GOOD : BAD, "sampling", detail);
}

struct examination {
	bool good;
	bool has_jit;
};

static void on_mapping(void *context, const struct mapping_report *report)
{
	struct examination *examination = context;
	unsigned unwound = report->with_rule * 100 / MAX(report->places, 1);
	unsigned named = report->with_name * 100 / MAX(report->places, 1);
	char detail[256];

	if (!report->path) {
		examination->has_jit = true;
	} else if (report->failure) {
		examination->good &= print_verdict(
			BAD, report->path,
			report->failure == STOP_FILE_GONE
				? "it cannot be opened, so stacks will end there; run as root"
				: "it cannot be read as x86-64 ELF, so stacks will end there; see "
				  "'pilotlight inspect'");
	} else {
		snprintf(detail, sizeof(detail),
			 "%u%% of its code has unwind rules, %u%% has names%s%s", unwound, named,
			 unwound < POOR_PERCENT
				 ? "; build it with -fasynchronous-unwind-tables or frame pointers"
				 : "",
			 named < POOR_PERCENT ? "; keep or install its symbols" : "");
		print_verdict(MIN(unwound, named) < POOR_PERCENT ? POOR : GOOD, report->path,
			      detail);
	}
}

static bool check_process(sd_event *loop, pid_t pid)
{
	struct examination examination = { .good = true };

	printf("\nProcess %d\n", pid);
	if (examine_process(loop, pid, on_mapping, &examination) < 0)
		return print_verdict(BAD, "mappings",
				     "they cannot be read; run as root, on a process that is "
				     "running and is not a kernel thread");
	if (examination.has_jit)
		print_verdict(POOR, "JIT code",
			      "it is walked by frame pointers, so have the runtime keep them, and "
			      "is named [jit]");
	return examination.good;
}

static int run(int argc, char **argv)
{
	CLEANUP(sampling_release) struct sampling sampling = { 0 };
	const struct option_group groups[] = { { "Options", check_options, &sampling },
					       { NULL, host_options, &sampling },
					       { 0 } };
	struct operands operands;
	int status = options_parse(&check_command, groups, argc, argv, &operands);

	if (status >= 0)
		return status;
	if (operands.count || operands.command)
		return usage_error(&check_command,
				   "check takes no operands; a process goes after -p");
	if (scope_check(&(struct scope){ .pids = sampling.pids.items,
					 .pid_count = sampling.pids.count }) < 0)
		return EXIT_FAILURE;

	int r = sd_event_new(&sampling.loop);

	if (r < 0) {
		(void)log_error(r, "cannot make an event loop: %m");
		return EXIT_FAILURE;
	}

	bool good =
		check_host(&sampling.sampler) && check_sampling(sampling.loop, &sampling.sampler);

	for (size_t i = 0; i < sampling.pids.count; i++)
		good &= check_process(sampling.loop, sampling.pids.items[i]);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command check_command = {
	"check",
	NULL,
	"Say whether this host, or a process, can be profiled and named",
	run,
};
