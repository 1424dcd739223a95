#include "options/options.h"

#include <stdarg.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

#define HELP_COLUMN 30
#define GO_ON (-1)

const char *option_ignored(UNUSED const char *text, UNUSED void *field)
{
	return NULL;
}

const char *option_flag(UNUSED const char *text, void *field)
{
	*(bool *)field = true;
	return NULL;
}

const char *option_string(const char *text, void *field)
{
	*(const char **)field = text;
	return *text ? NULL : "some text";
}

const char *option_strings(const char *text, void *field)
{
	if (!*text)
		return "some text";
	return array_push((string_list *)field, text) < 0 ? "fewer of them" : NULL;
}

const char *option_count(const char *text, void *field)
{
	return parse_unsigned(text, field) < 0 || !*(uint64_t *)field ? "a whole number above zero"
								      : NULL;
}

const char *option_duration(const char *text, void *field)
{
	if (parse_duration(text, field) < 0 || !*(uint64_t *)field)
		return "a duration above zero, such as 500ms, 30s, 15m, 1h30m or 7d";
	return NULL;
}

const char *option_size(const char *text, void *field)
{
	return parse_size(text, field) < 0 ? "a size such as 512K, 64M or 2G" : NULL;
}

/* Spaces separate pids too, so that the output of pidof and pgrep can be given as it is. */
const char *option_pids(const char *text, void *field)
{
	static const char expected[] = "process ids, such as 1234 or 1234,5678";
	CLEANUP(freep) char *copy = strdup(text);
	char *rest = NULL;
	const char *word = copy ? strtok_r(copy, ", \n", &rest) : NULL;

	/* An empty item is most likely a shell variable that was not set. */
	if (!word || text[0] == ',' || strstr(text, ",,") || text_ends_with(text, ","))
		return expected;
	for (uint64_t pid; word; word = strtok_r(NULL, ", \n", &rest))
		if (parse_unsigned(word, &pid) < 0 || !pid || pid > INT32_MAX ||
		    array_push((pid_list *)field, (pid_t)pid) < 0)
			return expected;
	return NULL;
}

int usage_error(const struct command *command, const char *format, ...)
{
	char cause[768];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	log_line(LEVEL_ERROR, NULL, 0, "%s (see 'pilotlight %s --help')", cause, command->name);
	return EXIT_USAGE;
}

static void print_option(const struct cli_option *option)
{
	int width = option->letter ? printf("  -%c, ", option->letter) : printf("%6s", "");

	width += printf("--%s %s", option->name, option->value ? option->value : "");
	if (width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s", HELP_COLUMN - width, "", option->help);
	if (option->initial)
		printf(" (%s)", option->initial);
	putchar('\n');
}

static void print_help(const struct command *command, const struct option_group *groups)
{
	printf("Usage: pilotlight %s [OPTION]... %s\n%s.\n", command->name,
	       command->operands ? command->operands : "", command->summary);
	for_each_option(group, option, groups) {
		if (option == group->options && group->title)
			printf("\n%s:\n", group->title);
		if (option->help)
			print_option(option);
	}
}

bool option_is_list(const struct cli_option *option)
{
	return option->parse == option_strings || option->parse == option_pids ||
	       (option->traits & OPTION_LIST);
}

const char *option_shown(const char *text, char shown[static OPTION_SHOWN_SIZE])
{
	const char *scheme = strstr(text, "://"), *at = strrchr(text, '@');

	if (scheme && at > scheme)
		snprintf(shown, OPTION_SHOWN_SIZE, "%.*s://***%s", (int)(scheme - text), text, at);
	else if (at && memchr(text, ':', at - text)) /* a proxy needs no scheme */
		snprintf(shown, OPTION_SHOWN_SIZE, "***%s", at);
	else
		snprintf(shown, OPTION_SHOWN_SIZE, "%s", text);
	text_clean(shown, strlen(shown));
	return shown;
}

int option_apply(const struct command *command, const struct option_group *group,
		 const struct cli_option *option, const char *text, const char *origin)
{
	if (!origin && (option->traits & OPTION_URL) && text && strchr(text, '@'))
		return usage_error(command,
				   "--%s must not hold a user or a password on the command line, "
				   "where others can read it; the daemon's configuration may",
				   option->name);

	const char *expected = option->parse(text, (char *)group->settings + option->offset);
	char shown[OPTION_SHOWN_SIZE];

	if (!expected)
		return GO_ON;
	return usage_error(command, "%s%s%s: '%.256s' is not valid; expected %s",
			   origin ? origin : "", origin ? ": " : "--", option->name,
			   option_shown(text ? text : "", shown), expected);
}

struct parser {
	const struct command *command;
	const struct option_group *groups;
	char **next; /* the word after the one being parsed */
	option_sink *sink;
	void *context;
};

/* `attached` is a value that came in the option's own word, or NULL. */
static int apply(struct parser *parser, const struct option_group *group,
		 const struct cli_option *option, const char *attached)
{
	const char *text = attached;

	if (!option->value && attached)
		return usage_error(parser->command, "--%s takes no value", option->name);
	if (option->value && !attached && !(text = *parser->next++))
		return usage_error(parser->command, "--%s needs %s", option->name, option->value);
	return parser->sink(parser->context, group, option, text);
}

static int parse_long(struct parser *parser, const char *name)
{
	size_t length = strcspn(name, "=");

	for_each_option(group, option, parser->groups)
		if (strlen(option->name) == length && strncmp(option->name, name, length) == 0)
			return apply(parser, group, option,
				     name[length] ? name + length + 1 : NULL);
	return usage_error(parser->command, "unknown option --%.*s", (int)length, name);
}

/* Parses the first of a run of letters, and steps over it, and over its value if that follows. */
static int parse_letter(struct parser *parser, const char **letters)
{
	char letter = *(*letters)++;

	for_each_option(group, option, parser->groups) {
		if (option->letter != letter)
			continue;

		const char *attached = option->value && **letters ? *letters : NULL;

		if (attached)
			*letters = "";
		return apply(parser, group, option, attached);
	}
	return usage_error(parser->command, "unknown option -%c", letter);
}

int options_scan(const struct command *command, const struct option_group *groups, char **argv,
		 option_sink *sink, void *context, struct operands *ret)
{
	struct parser parser = { command, groups, argv + !!*argv, sink, context };
	/* Operands move down over the command's name, which leaves room for their NULL. */
	struct operands operands = { .words = argv };
	int status = GO_ON;

	while (status == GO_ON && *parser.next && !operands.command) {
		char *word = *parser.next++;

		if (text_equal(word, "--help") || text_equal(word, "-h")) {
			print_help(command, groups);
			status = EXIT_SUCCESS;
		} else if (text_equal(word, "--")) {
			operands.command = parser.next;
		} else if (text_after(word, "--")) {
			status = parse_long(&parser, word + 2);
		} else if (word[0] == '-' && word[1] && !strchr("0123456789", word[1])) { /* -15m */
			for (const char *letters = word + 1; status == GO_ON && *letters;)
				status = parse_letter(&parser, &letters);
		} else {
			operands.words[operands.count++] = word;
		}
	}
	operands.words[operands.count] = NULL;
	*ret = operands;
	return status;
}

static int apply_at_once(void *command, const struct option_group *group,
			 const struct cli_option *option, const char *text)
{
	return option_apply(command, group, option, text, NULL);
}

int options_parse(const struct command *command, const struct option_group *groups, UNUSED int argc,
		  char **argv, struct operands *ret)
{
	for_each_option(group, option, groups)
		if (option->initial)
			option_apply(command, group, option, option->initial, NULL);
	return options_scan(command, groups, argv, apply_at_once, (void *)command, ret);
}
