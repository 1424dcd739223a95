#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/daemon.h"
#include "cli/query.h"
#include "query/why/find.h"
#include "query/why/tell.h"

struct why {
	struct query query;
	const char *folder;
	bool is_json;
	struct history_options options;
	struct answer answer;
	struct commands commands;
};

static const char *option_format(const char *text, void *is_json)
{
	*(bool *)is_json = text_equal(text, "json");
	return *(bool *)is_json || text_equal(text, "text") ? NULL : "text or json";
}

#define AT(member) offsetof(struct why, member)

static const struct cli_option why_options[] = {
	{ "dir", 0, "DIR", option_folder, AT(folder), NULL,
	  "a daemon's folder; without it, that of the configuration" },
	{ "by", 0, "LABEL", option_string, AT(options.label), NULL,
	  "blame the values of this label, such as pod, in place of services" },
	{ "format", 0, "text|json", option_format, AT(is_json), "text", "how to answer" },
	{ 0 },
};

/* Leaves the range zeroed if no time was given. */
static int read_time(struct why *why, const char *operand)
{
	const struct query *query = &why->query;
	struct range *asked = &why->options.asked;
	const char *dots = operand ? strstr(operand, "..") : NULL;
	CLEANUP(freep) char *from = dots ? strndup(operand, dots - operand) : NULL;
	int status = -1;

	if (!operand && !query->from && !query->to)
		return -1;
	if (operand && (query->from || query->to))
		return usage_error(&why_command, "give the time once, not also by --from or --to");
	if (operand)
		status = query_parse_range(query, &why_command, "the time", from ?: operand,
					   dots ? dots + 2 : operand, asked);
	else
		*asked = query->range;
	if (asked->to == NEVER)
		asked->to = MAX(query->calendar.now, asked->from);
	if (!asked->from)
		asked->from = asked->to - MIN(asked->to, HOUR);
	return status;
}

static int prepare(struct why *why, const struct operands *operands)
{
	struct query *query = &why->query;
	struct history_options *options = &why->options;

	if (operands->count > 1 || operands->command)
		return usage_error(&why_command,
				   "give one time, or one range as FROM..TO; a folder "
				   "goes after --dir");

	int status = query_choose(query, &why_command);

	if (status < 0)
		status = read_time(why, operands->count ? operands->words[0] : NULL);
	if (status >= 0)
		return status;
	query->daemon_folder = why->folder ? strdup(why->folder) : daemon_configured_folder();
	if (!query->daemon_folder)
		return log_error(EXIT_FAILURE, "out of memory");
	if (options->label && text_equal(options->label, "service"))
		options->label = NULL;
	options->folder = query->daemon_folder;
	options->filter = query->filter.rule_count ? &query->filter : NULL;
	options->plugins = recording_plugins(&query->recording);
	options->calendar = query->calendar;
	return query_check_daemon_folder(query);
}

static void why_release(struct why *why)
{
	commands_release(&why->commands);
	answer_release(&why->answer);
	query_release(&why->query);
}

static int run(UNUSED int argc, char **argv)
{
	CLEANUP(why_release) struct why why = { 0 };
	const struct option_group groups[] = {
		{ "Options", why_options, &why },
		{ "Which samples", query_range_options, &why.query },
		{ "Names", naming_options, &why.query.recording.choices.naming },
		{ 0 },
	};
	struct operands operands;
	int status = recording_parse_options(&why.query.recording, &why_command, groups, argv,
					     &operands);

	if (status < 0)
		status = prepare(&why, &operands);
	if (status >= 0)
		return status;
	if (answer_find(&why.answer, &why.options) < 0)
		return EXIT_FAILURE;
	if (commands_make(&why.commands, &why.answer, why.folder) < 0)
		return log_error(EXIT_FAILURE, "out of memory");
	return output_write("-", false, why.is_json ? tell_json : tell_text,
			    &(struct telling){ &why.answer, &why.commands }) < 0
		       ? EXIT_FAILURE
		       : EXIT_SUCCESS;
}

const struct command why_command = {
	.name = "why",
	.operands = "[WHEN|FROM..TO]",
	.summary = "Say what was different at some time, or at the last hour's largest spike",
	.run = run,
};
