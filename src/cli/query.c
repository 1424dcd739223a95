#include "cli/query.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/daemon.h"
#include "query/explain.h"

#define DEFAULT_SPAN (15 * MINUTE)
#define MIN_BUCKET 4
#define NUMBERS "numbers, such as 12, 12,34 or 0-3"

static const char *option_service(const char *text, void *field)
{
	return !*text || selection_add_glob(field, LABEL_SERVICE, text) < 0 ? "a name or a glob"
									    : NULL;
}

static const char *option_comm(const char *text, void *field)
{
	return !*text || selection_add_glob(field, LABEL_PROCESS, text) < 0 ? "a name or a glob"
									    : NULL;
}

const char *option_label_glob(const char *text, void *field)
{
	return selection_add_label(field, text) < 0 ? "KEY=GLOB, such as 'pod=web-*'" : NULL;
}

static const char *option_pid(const char *text, void *field)
{
	return selection_add_numbers(field, LABEL_PID, text) < 0 ? NUMBERS : NULL;
}

static const char *option_tid(const char *text, void *field)
{
	return selection_add_numbers(field, LABEL_TID, text) < 0 ? NUMBERS : NULL;
}

static const char *option_cpu(const char *text, void *field)
{
	return selection_add_numbers(field, LABEL_CPU, text) < 0 ? NUMBERS : NULL;
}

const char *option_pattern(const char *text, void *field)
{
	if (pattern_regex(field))
		return "only one; join them with |";
	if (pattern_compile(field, text) < 0)
		return "an extended regular expression, with \\ before a plain ( [ * or +";
	return NULL;
}

static const char *option_bucket_size(const char *text, void *field)
{
	uint64_t *size = field;

	if (parse_size(text, size) < 0 || *size < MIN_BUCKET || (*size & (*size - 1)))
		return "a power of two, from 4";
	return NULL;
}

#define FIELD(name) offsetof(struct query, name)

const struct cli_option query_range_options[] = {
	{ "from", 0, "WHEN", option_string, FIELD(from), NULL,
	  "from then: 03:10, '2026-01-02 03:10', RFC 3339, -15m or now" },
	{ "to", 0, "WHEN", option_string, FIELD(to), NULL,
	  "until then; a window that overlaps the range counts whole" },
	{ "utc", 0, NULL, option_flag, FIELD(utc), NULL, "read and print times in UTC" },
	{ "service", 0, "GLOB", option_service, FIELD(selection), NULL,
	  "only this service; may be repeated" },
	{ "label", 0, "KEY=GLOB", option_label_glob, FIELD(selection), NULL,
	  "only samples with such a label, as in 'pod=web-*'; may be repeated" },
	{ 0 },
};

const struct cli_option query_filter_options[] = {
	{ "comm", 0, "GLOB", option_comm, FIELD(selection), NULL,
	  "only processes of this name; may be repeated" },
	{ "pid", 'p', "PID[,PID]", option_pid, FIELD(selection), NULL, "only these processes" },
	{ "tid", 0, "TID[,TID]", option_tid, FIELD(selection), NULL,
	  "only these threads, of a recording" },
	{ "cpu", 0, "N[,N-M]", option_cpu, FIELD(selection), NULL,
	  "only these CPUs, of a recording" },
	{ "module", 0, "NAME", option_strings, FIELD(selection.modules), NULL,
	  "only stacks through this binary or library; may be repeated" },
	{ "focus", 0, "REGEX", option_pattern, FIELD(selection.focus), NULL,
	  "only stacks with a function that matches" },
	{ "ignore", 0, "REGEX", option_pattern, FIELD(selection.ignore), NULL,
	  "no stacks with a function that matches" },
	{ 0 },
};

static const char *option_frames(const char *text, void *field)
{
	static const char *const words[] = { [FRAMES_ALL] = "all",
					     [FRAMES_USUAL] = "usual",
					     [FRAMES_MANAGED] = "managed",
					     [FRAMES_NATIVE] = "native" };

	for (enum frame_choice choice = 0; choice < ARRAY_SIZE(words); choice++)
		if (text_equal(text, words[choice])) {
			*(enum frame_choice *)field = choice;
			return NULL;
		}
	return "usual, all, managed or native";
}

const struct cli_option query_table_options[] = {
	{ "by", 0, "KEY", option_string, FIELD(by), NULL,
	  "function, line, address, module, process, thread, cpu, service, or any label, such as "
	  "pod" },
	{ "callers", 0, "REGEX", option_pattern, FIELD(callers), NULL,
	  "show who calls the functions that match, with the time of those calls" },
	{ "no-inline", 0, NULL, option_flag, FIELD(no_inline), NULL,
	  "count an inlined function as a part of its caller" },
	{ "frames", 0, "WHICH", option_frames, FIELD(frames), "usual",
	  "all, managed or native; usual hides an interpreter's own code between its frames" },
	{ "bucket-size", 0, "N", option_bucket_size, FIELD(bucket_size), NULL,
	  "with --by address, sum runs of N bytes: a power of two from 4" },
	{ "limit", 0, "N", option_count, FIELD(limit), NULL,
	  "at most N rows; without it, a screenful on a terminal, else all" },
	{ 0 },
};

int query_parse_range(const struct query *query, const struct command *command, const char *option,
		      const char *from, const char *to, struct range *ret)
{
	const char *culprit = NULL;
	int error = range_parse(from, to, query->calendar, ret, &culprit);

	if (error == -EINVAL)
		return usage_error(command, "%s: '%s' is not a time; expected one such as %s",
				   option, culprit, WHEN_FORMS);
	if (error)
		return usage_error(command, "%s: the range ends (%s) before it starts (%s)", option,
				   to, from);
	return -1;
}

int query_check_daemon_folder(const struct query *query)
{
	if (access(query->daemon_folder, R_OK) == 0)
		return -1;

	int error = last_error();

	log_error(error, "cannot read the daemon's folder, %s: %m; %s", query->daemon_folder,
		  error == -EACCES ? "try again with sudo" : "name a profile or a folder to read");
	return EXIT_FAILURE;
}

/* The inputs' file names, as far as there is room. */
static void make_title(struct query *query, const struct operands *inputs)
{
	size_t size = 0;

	for (size_t i = 0; i < inputs->count && size < sizeof(query->title); i++) {
		const char *path = inputs->words[i];
		const char *name = *path_name(path) ? path_name(path) : path;

		if (i == 2 && inputs->count > 3) {
			snprintf(query->title + size, sizeof(query->title) - size, " and %zu more",
				 inputs->count - i);
			break;
		}
		size += snprintf(query->title + size, sizeof(query->title) - size, "%s%s",
				 i ? ", " : "", text_equal(path, "-") ? "standard input" : name);
	}
	if (!inputs->count)
		snprintf(query->title, sizeof(query->title), "%s", query->daemon_folder);
	text_clean(query->title, strlen(query->title));
	query->view.title = query->title;
}

int query_choose(struct query *query, const struct command *command)
{
	query->calendar = (struct calendar){ clock_read(CLOCK_REALTIME), query->utc };
	query->filter = selection_filter(&query->selection);
	query->view.rows.bucket_size = query->bucket_size;
	query->view.rows.filter = &query->filter;
	query->view.limit = query->limit;
	query->view.utc = query->utc;
	if (query->callers.text)
		query->view.note = "These are callers: self is the time of a row's own calls to "
				   "what --callers matches.\n";
	breakdown_set_key(&query->view.rows, query->by ?: "function");
	if (query->bucket_size && query->view.rows.by != BY_ADDRESS)
		return usage_error(command, "--bucket-size needs --by address");
	return query_parse_range(query, command, "--from, --to", query->from, query->to,
				 &query->range);
}

int query_prepare(struct query *query, const struct command *command, const struct operands *inputs)
{
	struct outputs *outputs = &query->outputs;
	int status = query_choose(query, command);

	if (status >= 0)
		return status;
	if (inputs->command)
		return usage_error(
			command,
			"it runs no command; write ./NAME for an input that starts with -");
	query->daemon_folder = inputs->count ? NULL : daemon_configured_folder();
	if (!inputs->count && !query->daemon_folder)
		return log_error(EXIT_FAILURE, "out of memory");
	make_title(query, inputs);
	if (!outputs->paths.count && array_push(&outputs->paths, "-") < 0)
		return EXIT_FAILURE;
	if (!outputs->format && outputs->paths.count == 1 &&
	    text_equal(outputs->paths.items[0], "-"))
		outputs->format = "text";
	return outputs_check(command, outputs);
}

struct sources query_sources(struct query *query, char *const *paths, size_t count)
{
	const struct filter *filter = &query->filter;
	bool filters =
		filter->rule_count || filter->module_count || filter->focus || filter->ignore;

	return (struct sources){
		.paths = count ? paths : &query->daemon_folder,
		.path_count = MAX(count, 1),
		.range = query->range,
		.filter = filters ? filter : NULL,
		.reshaping = { query->no_inline, pattern_regex(&query->callers), query->frames },
		.time = query->time,
		.plugins = recording_plugins(&query->recording),
		.event = query->recording.choices.event,
		.utc = query->utc,
	};
}

struct range query_recent(const struct query *query)
{
	uint64_t end = MIN(query->range.to, query->calendar.now);

	return (struct range){ end - MIN(end, DEFAULT_SPAN), end };
}

int query_write(const struct query *query)
{
	if (explain_rows(query->view.profile, &query->view.rows) < 0)
		return EXIT_USAGE;
	return outputs_show(&query->outputs, &query->view) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

void query_release(struct query *query)
{
	free(query->daemon_folder);
	selection_release(&query->selection);
	pattern_release(&query->callers);
	recording_inputs_release(&query->recording);
	outputs_release(&query->outputs);
}
