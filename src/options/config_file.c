#include "options/config_file.h"

#include <ctype.h>
#include <limits.h>

#include "base/text.h"
#include "base/text_load.h"
#include "options/trust.h"

#define MAX_FILE MIB
#define MAX_LINE 8190

static int read_text(const char *path, char **ret)
{
	CLEANUP(closep) int fd = trust_open(path);

	if (fd < 0 && fd != -ENOENT)
		return fd;

	int r = fd < 0 ? fd : text_load(fd, MAX_FILE, ret);

	if (r == -EFBIG)
		return config_fault(r, "%s is above 1M, so it is not a configuration file", path);
	if (r == -EILSEQ)
		return config_fault(r, "%s is not text; save it as UTF-8", path);
	return r < 0 ? config_fault(r, "cannot read %s: %m", path) : 0;
}

/* Text that is pasted from a web page has no-break spaces. Only quotes keep them. */
static void mend_spaces(char *line)
{
	static const char no_break[] = "\u00a0";

	for (char *at; (at = strstr(line, no_break)) && at < line + strcspn(line, "\"'");) {
		*at = ' ';
		memmove(at + 1, at + strlen(no_break), strlen(at + 1));
	}
}

/* A line ends with LF, CRLF or CR. */
static char *take_line(char **rest)
{
	char *line = *rest, *end = line + strcspn(line, "\r\n");

	*rest = end + (*end == '\r');
	*rest += **rest == '\n';
	*end = '\0';
	return line;
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static bool is_comment_or_end(const char *text)
{
	text += strspn(text, " \t");
	return !*text || *text == '#' || *text == ';';
}

/* Within quotes everything is literal. Returns NULL if they are not closed at the value's end. */
static const char *bare_value(char *value)
{
	static const char *const quotes[][2] = { { "\"", "\"" }, { "'", "'" }, { "“", "”" } };
	char *end = value;

	for (size_t i = 0; i < ARRAY_SIZE(quotes); i++) {
		const char *inside = text_after(value, quotes[i][0]);

		if (!inside)
			continue;
		end = strstr(inside, quotes[i][1]);
		if (!end || !is_comment_or_end(end + strlen(quotes[i][1])))
			return NULL;
		*end = '\0';
		return inside;
	}
	while (*end && !((end == value || isblank((unsigned char)*end)) && is_comment_or_end(end)))
		end++;
	*end = '\0';
	return value;
}

static int read_line(char *line, const char *origin, config_sink *sink, void *context)
{
	if (strlen(line) >= MAX_LINE)
		return config_fault(-E2BIG, "%s: the line is too long", origin);
	mend_spaces(line);
	line = trim(line);
	if (is_comment_or_end(line) || (*line == '[' && strchr(line, ']')))
		return 0;
	if (*line == '[')
		return config_fault(-EINVAL, "%s: expected KEY = VALUE or [HEADING]", origin);

	char *value = line + strcspn(line, "=:#;");
	bool has_value = *value == '=' || *value == ':';

	if (has_value)
		*value++ = '\0';

	const char *bare = bare_value(has_value ? trim(value) : line);

	if (!bare)
		return config_fault(-EINVAL, "%s: a quote must be closed at the value's end",
				    origin);
	return has_value ? sink(context, trim(line), bare, origin)
			 : sink(context, bare, NULL, origin);
}

int config_file_read(const char *path, config_sink *sink, void *context)
{
	CLEANUP(freep) char *text = NULL;
	int r = read_text(path, &text);
	char *rest = text;

	for (unsigned number = 1; r == 0 && rest && *rest; number++) {
		char origin[PATH_MAX + 16];

		snprintf(origin, sizeof(origin), "%s:%u", path, number);
		r = read_line(take_line(&rest), origin, sink, context);
	}
	return r;
}
