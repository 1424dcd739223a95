#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/findings.h"
#include "cli/sampling.h"
#include "collect/live/examine.h"
#include "collect/live/host.h"
#include "collect/live/runtimes.h"
#include "collect/live/scope.h"
#include "library/trial.h"
#include "runtime/recognise.h"

#define POOR_PERCENT 50
/* Less code than this is mostly the linker's stubs and padding, which nobody can improve. */
#define NOTABLE_SIZE (2 * KIB)
#define DOWNLOAD_PATIENCE (30 * SECOND)

static const struct cli_option check_options[] = {
	{ "pid", 'p', "PID[,PID]", option_pids, offsetof(struct sampling, pids), NULL,
	  "also check that these processes can be unwound and named" },
	{ 0 },
};

static const char *option_format(const char *text, void *is_json)
{
	*(bool *)is_json = strcasecmp(text, "json") == 0;
	return *(bool *)is_json || strcasecmp(text, "text") == 0 ? NULL : "text or json";
}

static const struct cli_option format_options[] = {
	{ "format", 0, "NAME", option_format, offsetof(struct findings, is_json), "text",
	  "text or json" },
	{ 0 },
};

static void check_host(struct findings *findings, const struct sampler_options *options)
{
	for (const struct host_check *check = host_checks; check->subject; check++) {
		const char *problem = check->problem(options);
		enum verdict verdict = check->fatal ? BAD : POOR;

		findings_add(findings, problem ? verdict : GOOD, check->subject, problem);
	}
}

static void check_sampling(struct findings *findings, const struct sampler_options *sampler)
{
	struct trial trial;
	const char *problem = trial_run(sampler, &trial);
	char detail[128];

	if (!problem)
		snprintf(detail, sizeof(detail),
			 "%" PRIu64 " of %" PRIu64 " trial samples had a whole stack%s",
			 trial.complete, trial.samples,
			 trial.complete ? "" : "; --verbose shows why");
	findings_add(findings, !problem && trial.complete ? GOOD : BAD, "sampling",
		     problem ?: detail);
}

struct process_check {
	struct examination examination;
	const struct language_runtime *runtime; /* or NULL */
	struct findings *findings;
};

static void judge_coverage(struct findings *findings, const struct mapping_report *report)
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
	findings_add(findings, lacks_rules || lacks_names ? POOR : GOOD, report->path, detail);
}

static void judge_missing_file(struct findings *findings, const struct mapping_report *report)
{
	char detail[PATH_MAX + 256];

	snprintf(detail, sizeof(detail),
		 "its inlined functions are missing: dwz moved their names to %s; install the "
		 "package that has that, or give --debug-dir or --debuginfod-url",
		 report->missing_file);
	findings_add(findings, POOR, report->path, detail);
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
		findings_add(check->findings, BAD, report->path, failure_words(report->failure));
	else
		judge_coverage(check->findings, report);
	if (report->missing_file)
		judge_missing_file(check->findings, report);
}

static void judge_interpreter(const struct process_check *check, struct interpreter_words words)
{
	char detail[256];

	snprintf(detail, sizeof(detail), "it shows only its native frames: %s", words.reason);
	findings_add(check->findings, *words.reason ? POOR : GOOD, words.name,
		     *words.reason ? detail
				   : "its functions are named, with their files and lines");
}

/* Executable memory alone is no sign of a JIT: libffi and regular expressions have some too. */
static void judge_runtime(const struct process_check *check)
{
	const struct language_runtime *runtime = check->runtime ?: &unknown_runtime;
	char subject[64], detail[256];

	snprintf(subject, sizeof(subject), "%s code", runtime->name);
	snprintf(detail, sizeof(detail), "it has no names; %s", runtime->remedy);
	if (check->examination.lists_code)
		findings_add(check->findings, GOOD, subject, "the runtime lists its names");
	else if (check->runtime && check->runtime->interprets)
		findings_add(check->findings, POOR, subject,
			     "no interpreter that can be read was found");
	else if (check->runtime)
		findings_add(check->findings, POOR, subject, detail);
	else if (check->examination.generates_code)
		findings_add(check->findings, GOOD, subject,
			     "any that runs is [jit], unless a perf map names it");
}

static void check_process(struct findings *findings, const struct sampling *sampling, pid_t pid)
{
	struct process_check check = { { sampling->naming, on_mapping }, .findings = findings };

	check.examination.naming.download_patience = DOWNLOAD_PATIENCE;
	findings_turn_to(findings, pid);
	if (examine_process(pid, &check.examination) < 0) {
		findings_add(findings, BAD, "mappings",
			     "they cannot be read; run as root, on a process that is "
			     "running and is not a kernel thread");
		return;
	}

	const struct examination *found = &check.examination;

	if (*found->vm.name)
		judge_interpreter(&check, found->vm);
	if (found->interpreter.language)
		judge_interpreter(&check, interpreter_words(&found->interpreter));
	else if (!*found->vm.name || *found->vm.reason)
		judge_runtime(&check);
}

static int run(int argc, char **argv)
{
	CLEANUP(sampling_release) struct sampling sampling = { 0 };
	struct findings findings = { 0 };
	const struct option_group groups[] = { { "Options", check_options, &sampling },
					       { NULL, format_options, &findings },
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
	findings_begin(&findings);
	check_host(&findings, &sampling.sampler);
	if (!findings.has_bad)
		check_sampling(&findings, &sampling.sampler);
	for (size_t i = 0; i < sampling.pids.count; i++)
		check_process(&findings, &sampling, sampling.pids.items[i]);
	return findings_end(&findings);
}

const struct command check_command = {
	"check",
	NULL,
	"Say whether this host, or a process, can be profiled and named",
	run,
};
