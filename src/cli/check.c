#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/sampling.h"
#include "collect/live/examine.h"
#include "collect/live/host.h"
#include "collect/live/runtimes.h"
#include "collect/live/scope.h"
#include "library/trial.h"

#define POOR_PERCENT 50
/* Less code than this is mostly the linker's stubs and padding, which nobody can improve. */
#define NOTABLE_SIZE (2 * KIB)
#define DOWNLOAD_PATIENCE (30 * SECOND)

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

static bool check_sampling(const struct sampler_options *sampler)
{
	struct trial trial;
	const char *problem = trial_run(sampler, &trial);
	char detail[128];

	if (problem)
		return print_verdict(BAD, "sampling", problem);
	snprintf(detail, sizeof(detail),
		 "%" PRIu64 " of %" PRIu64 " trial samples had a whole stack%s", trial.complete,
		 trial.samples, trial.complete ? "" : "; --verbose shows why");
	return print_verdict(trial.complete ? GOOD : BAD, "sampling", detail);
}

struct process_check {
	struct examination examination;
	const struct language_runtime *runtime; /* or NULL */
	bool good;
};

static void print_coverage(const struct mapping_report *report)
{
	unsigned unwound = report->with_rule * 100 / MAX(report->places, 1);
	unsigned named = report->with_name * 100 / MAX(report->places, 1);
	bool lacks_rules = report->size >= NOTABLE_SIZE && unwound < POOR_PERCENT;
	bool lacks_names = report->size >= NOTABLE_SIZE && named < POOR_PERCENT;
	char detail[256];

	snprintf(detail, sizeof(detail), "%u%% of its code has unwind rules, %u%% has names%s%s",
		 unwound, named,
		 lacks_rules ? "; build it with -fasynchronous-unwind-tables or frame pointers"
			     : "",
		 lacks_names ? "; install its debug symbols, or give --debuginfod-url" : "");
	print_verdict(lacks_rules || lacks_names ? POOR : GOOD, report->path, detail);
}

static void print_missing_file(const struct mapping_report *report)
{
	char detail[PATH_MAX + 256];

	snprintf(detail, sizeof(detail),
		 "its inlined functions are missing: dwz moved their names to %s; install the "
		 "package that has that, or give --debug-dir or --debuginfod-url",
		 report->missing_file);
	print_verdict(POOR, report->path, detail);
}

static const char *failure_words(enum stop failure)
{
	switch (failure) {
	case STOP_FILE_GONE:
		return "it cannot be opened, so stacks will end there; run as root";
	case STOP_FILE_DENIED:
		return "access to it is denied, so stacks will end there; run as root, and give a "
		       "FUSE mount allow_root";
	case STOP_FILE_DELAYED:
		return "it could not be read just now; --verbose shows why";
	default:
		return "it cannot be read as " ARCH_NAME " ELF, so stacks will end there; see "
		       "'pilotlight inspect'";
	}
}

static void on_mapping(struct examination *examination, const struct mapping_report *report)
{
	struct process_check *check = CONTAINER_OF(examination, struct process_check, examination);

	check->runtime = check->runtime ?: runtime_of_file(report->path);
	if (report->failure)
		check->good &= print_verdict(BAD, report->path, failure_words(report->failure));
	else
		print_coverage(report);
	if (report->missing_file)
		print_missing_file(report);
}

/* Executable memory alone is no sign of a JIT: libffi and regular expressions have some too. */
static void print_runtime(const struct process_check *check)
{
	const struct language_runtime *runtime = check->runtime ?: &unknown_runtime;
	char subject[64], detail[256];

	snprintf(subject, sizeof(subject), "%s code", runtime->name);
	snprintf(detail, sizeof(detail), "it has no names; %s", runtime->remedy);
	if (check->examination.lists_code)
		print_verdict(GOOD, subject, "the runtime lists its names");
	else if (check->runtime)
		print_verdict(POOR, subject, detail);
	else if (check->examination.generates_code)
		print_verdict(GOOD, subject, "any that runs is [jit], unless a perf map names it");
}

static bool check_process(const struct sampling *sampling, pid_t pid)
{
	struct process_check check = { { sampling->naming, on_mapping }, .good = true };

	check.examination.naming.download_patience = DOWNLOAD_PATIENCE;
	printf("\nProcess %d\n", pid);
	if (examine_process(pid, &check.examination) < 0)
		return print_verdict(BAD, "mappings",
				     "they cannot be read; run as root, on a process that is "
				     "running and is not a kernel thread");
	print_runtime(&check);
	return check.good;
}

static int run(int argc, char **argv)
{
	CLEANUP(sampling_release) struct sampling sampling = { 0 };
	const struct option_group groups[] = { { "Options", check_options, &sampling },
					       { NULL, naming_options, &sampling.naming },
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

	bool good = check_host(&sampling.sampler) && check_sampling(&sampling.sampler);

	for (size_t i = 0; i < sampling.pids.count; i++)
		good &= check_process(&sampling, sampling.pids.items[i]);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command check_command = {
	"check",
	NULL,
	"Say whether this host, or a process, can be profiled and named",
	run,
};
