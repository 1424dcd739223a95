#include "options/config_file.h"

#include <ctype.h>
#include <iconv.h>
#include <ini.h>
#include <limits.h>

#include "base/log.h"
#include "base/text.h"

#define MAX_FILE MIB
#define MAX_LINE 8192

struct parse {
	const char *path;
	const char *next; /* line */
	int line;
	int error;
	config_sink *sink;
	void *context;
};

/* PowerShell and Notepad may write UTF-16. `text` has room for MAX_FILE bytes. */
static int convert_utf16(char *text, size_t *size)
{
	if (*size < 2 || (memcmp(text, "\xff\xfe", 2) != 0 && memcmp(text, "\xfe\xff", 2) != 0))
		return 0;

	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return -EILSEQ;

	CLEANUP(freep) char *converted = malloc(MAX_FILE);
	char *from = text, *to = converted;
	size_t left = *size, room = MAX_FILE;
	bool done = converted && iconv(converter, &from, &left, &to, &room) != (size_t)-1;

	iconv_close(converter);
	if (!done)
		return -EILSEQ;
	*size = MAX_FILE - room;
	memcpy(text, converted, *size);
	return 0;
}

static int read_text(const char *path, char **ret)
{
	CLEANUP(fclosep) FILE *file = fopen(path, "re");
	CLEANUP(freep) char *text = file ? malloc(MAX_FILE + 1) : NULL;
	size_t size = text ? fread(text, 1, MAX_FILE + 1, file) : 0;

	if (!text || ferror(file)) {
		int error = last_error();

		return config_fault(error, "cannot read %s: %m", path);
	}
	if (size > MAX_FILE)
		return config_fault(-EFBIG, "%s is above 1M, so it is not a configuration file",
				    path);
	if (convert_utf16(text, &size) < 0 || memchr(text, '\0', size))
		return config_fault(-EILSEQ, "%s is not text; save it as UTF-8", path);
	text[size] = '\0';
	*ret = TAKE(text);
	return 0;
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

/* As fgets, for inih. A line ends with LF, CRLF or CR. */
static char *next_line(char *line, int size, void *context)
{
	struct parse *parse = context;
	size_t length = strcspn(parse->next, "\r\n");

	if (!*parse->next || parse->error)
		return NULL;
	parse->line++;
	if (length + 2 >= (size_t)size) {
		parse->error = config_fault(-E2BIG, "%s:%d: the line is too long", parse->path,
					    parse->line);
		return NULL;
	}
	snprintf(line, size, "%.*s\n", (int)length, parse->next);
	mend_spaces(line);
	parse->next += length;
	parse->next += *parse->next == '\r';
	parse->next += *parse->next == '\n';
	return line;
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

/* Sections are only headings. */
static int on_line(void *context, UNUSED const char *section, const char *key, const char *value)
{
	struct parse *parse = context;
	char origin[PATH_MAX + 16], copy[MAX_LINE];

	snprintf(origin, sizeof(origin), "%s:%d", parse->path, parse->line);
	snprintf(copy, sizeof(copy), "%s", value ? value : key);

	const char *bare = bare_value(copy);

	if (!bare)
		parse->error = config_fault(
			-EINVAL, "%s: a quote must be closed at the value's end", origin);
	else
		parse->error = parse->sink(parse->context, value ? key : bare, value ? bare : NULL,
					   origin);
	return true;
}

int config_file_read(const char *path, config_sink *sink, void *context)
{
	CLEANUP(freep) char *text = NULL;
	int r = read_text(path, &text);

	if (r < 0)
		return r;

	struct parse parse = { path, text, .sink = sink, .context = context };

	ini_max_line = MAX_LINE;
	ini_allow_no_value = ini_stop_on_first_error = true;
	ini_allow_multiline = ini_allow_inline_comments = false;
	if (ini_parse_stream(next_line, &parse, on_line, &parse) != 0)
		return config_fault(-EINVAL, "%s:%d: expected KEY = VALUE or [HEADING]", path,
				    parse.line);
	return parse.error;
}
