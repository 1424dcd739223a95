#include "cli/query.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/daemon.h"

#define TERMINAL_ROWS 30
#define TERMINAL_ROWS_IN_SLICE 5
#define NOISE_ROWS 10
#define MIN_BUCKET 4

static const char *add_rule(const char *key, const char *glob, void *field)
{
	if (!*glob)
		return "a name or a glob";
	return array_push((rule_list *)field, (struct label_rule){ key, glob }) < 0
		       ? "fewer of them"
		       : NULL;
}

static const char *option_service(const char *text, void *field)
{
	return add_rule(LABEL_SERVICE, text, field);
}

static const char *option_comm(const char *text, void *field)
{
	return add_rule(LABEL_PROCESS, text, field);
}

/* "1,4-7" gives two rules. */
static const char *add_numbers(const char *key, const char *text, void *field)
{
	static const char expected[] = "numbers, such as 12, 12,34 or 0-3";
	CLEANUP(freep) char *copy = strdup(text);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		const char *start = strsep(&word, "-");
		uint64_t first, last;

		if (parse_unsigned(start, &first) < 0 || parse_unsigned(word ?: start, &last) < 0 ||
		    first > last || last > INT32_MAX)
			return expected;
		if (array_push((rule_list *)field,
			       (struct label_rule){ key, .first = first, .last = last }) < 0)
			return "fewer of them";
	}
	return copy ? NULL : expected;
}

static const char *option_pid(const char *text, void *field)
{
	return add_numbers(LABEL_PID, text, field);
}

static const char *option_tid(const char *text, void *field)
{
	return add_numbers(LABEL_TID, text, field);
}

static const char *option_cpu(const char *text, void *field)
{
	return add_numbers(LABEL_CPU, text, field);
}

static void pattern_release(struct pattern *pattern)
{
	if (pattern->is_set)
		regfree(&pattern->regex);
	pattern->is_set = false;
}

static const char *option_pattern(const char *text, void *field)
{
	struct pattern *pattern = field;

	if (pattern->is_set)
		return "only one; join them with |";
	pattern->is_set = *text && regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) == 0;
	return pattern->is_set
		       ? NULL
		       : "an extended regular expression, with \\ before a plain ( [ * or +";
}

static const char *option_by(const char *text, void *field)
{
	int by = breakdown_by_parse(text);

	*(int *)field = by + 1;
	return by < 0 ? "function, line, address, module, process, thread, cpu or service" : NULL;
}

static const char *option_bucket_size(const char *text, void *field)
{
	uint64_t *size = field;

	if (parse_size(text, size) < 0 || *size < MIN_BUCKET || (*size & (*size - 1)))
		return "a power of two, from 4";
	return NULL;
}

#define FIELD(name) offsetof(struct query, name)

const struct cli_option query_filter_options[] = {
	{ "from", 0, "WHEN", option_string, FIELD(from), NULL,
	  "from then: 03:10, '2026-01-02 03:10', RFC 3339, -15m or now" },
	{ "to", 0, "WHEN", option_string, FIELD(to), NULL,
	  "until then; a window that overlaps the range counts whole" },
	{ "utc", 0, NULL, option_flag, FIELD(utc), NULL, "read and print times in UTC" },
	{ "service", 0, "GLOB", option_service, FIELD(rules), NULL,
	  "only this service; may be repeated" },
	{ "comm", 0, "GLOB", option_comm, FIELD(rules), NULL,
	  "only processes of this name; may be repeated" },
	{ "pid", 'p', "PID[,PID]", option_pid, FIELD(rules), NULL, "only these processes" },
	{ "tid", 0, "TID[,TID]", option_tid, FIELD(rules), NULL,
	  "only these threads, of perf.data" },
	{ "cpu", 0, "N[,N-M]", option_cpu, FIELD(rules), NULL, "only these CPUs, of perf.data" },
	{ "module", 0, "NAME", option_strings, FIELD(modules), NULL,
	  "only stacks through this binary or library; may be repeated" },
	{ "focus", 0, "REGEX", option_pattern, FIELD(focus), NULL,
	  "only stacks with a function that matches" },
	{ "ignore", 0, "REGEX", option_pattern, FIELD(ignore), NULL,
	  "no stacks with a function that matches" },
	{ 0 },
};

const struct cli_option query_table_options[] = {
	{ "by", 0, "KEY", option_by, FIELD(by), NULL,
	  "function, line, address, module, process, thread, cpu or service" },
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

int query_prepare(struct query *query, const struct command *command, const struct operands *inputs)
{
	struct outputs *outputs = &query->outputs;

	query->calendar = (struct calendar){ clock_read(CLOCK_REALTIME), query->utc };
	query->filter = (struct filter){
		.rules = query->rules.items,
		.rule_count = query->rules.count,
		.modules = query->modules.items,
		.module_count = query->modules.count,
		.focus = query->focus.is_set ? &query->focus.regex : NULL,
		.ignore = query->ignore.is_set ? &query->ignore.regex : NULL,
	};
	query->view = (struct view){
		.rows = { query->by ? query->by - 1 : BY_FUNCTION, query->bucket_size,
			  &query->filter },
		.limit = query->limit,
		.utc = query->utc,
	};
	query->daemon_folder = inputs->count ? NULL : daemon_configured_folder();
	if (!inputs->count && !query->daemon_folder)
		return log_error(EXIT_FAILURE, "out of memory");
	make_title(query, inputs);

	if (inputs->command)
		return usage_error(
			command,
			"it runs no command; write ./NAME for an input that starts with -");
	if (query->bucket_size && query->view.rows.by != BY_ADDRESS)
		return usage_error(command, "--bucket-size needs --by address");

	int status = query_parse_range(query, command, "--from, --to", query->from, query->to,
				       &query->range);

	if (status >= 0)
		return status;
	if (!outputs->paths.count && array_push(&outputs->paths, "-") < 0)
		return EXIT_FAILURE;
	if (!outputs->format && outputs->paths.count == 1 &&
	    text_equal(outputs->paths.items[0], "-"))
		outputs->format = "text";
	return outputs_check(command, outputs);
}

struct sources query_sources(const struct query *query, char *const *paths, size_t count)
{
	const struct filter *filter = &query->filter;
	bool filters =
		filter->rule_count || filter->module_count || filter->focus || filter->ignore;

	return (struct sources){
		.paths = count ? paths : &query->daemon_folder,
		.path_count = MAX(count, 1),
		.range = query->range,
		.filter = filters ? filter : NULL,
		.recording = &query->recording,
		.utc = query->utc,
	};
}

struct showing {
	const struct format *format;
	struct view view;
};

static int show(const void *content, FILE *out)
{
	const struct showing *showing = content;

	if (showing->format->show)
		return showing->format->show(&showing->view, out);
	return showing->format->write(showing->view.profile, out);
}

static size_t terminal_rows(const struct view *view)
{
	if (view->comparison)
		return NOISE_ROWS;
	return view->rows.sliced ? TERMINAL_ROWS_IN_SLICE : TERMINAL_ROWS;
}

int query_write(const struct query *query)
{
	const struct outputs *outputs = &query->outputs;
	int result = 0;

	for (size_t i = 0; i < outputs->paths.count; i++) {
		const char *path = outputs->paths.items[i];
		struct showing showing = { outputs_format(outputs, path), query->view };

		if (!query->limit && text_equal(path, "-") &&
		    text_equal(showing.format->name, "text") && isatty(STDOUT_FILENO))
			showing.view.limit = terminal_rows(&query->view);

		int error = output_write(path, outputs->is_private, show, &showing);

		result = result ? result : error;
	}
	return result;
}

void query_release(struct query *query)
{
	free(query->daemon_folder);
	free(query->rules.items);
	free(query->modules.items);
	pattern_release(&query->focus);
	pattern_release(&query->ignore);
	outputs_release(&query->outputs);
}
