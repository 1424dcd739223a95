#include "format/escape.h"

#include <string.h>

void escape_json(const char *text, FILE *out)
{
	fputc('"', out);
	for (; *text; text++) {
		if (*text == '<')
			fputs("\\u003c", out);
		else if (*text == '"' || *text == '\\')
			fprintf(out, "\\%c", *text);
		else
			fputc(*text, out);
	}
	fputc('"', out);
}

/* U+FFFE and U+FFFF are valid UTF-8, but end an XML document. */
static bool is_noncharacter(const char *text)
{
	return strncmp(text, "\xef\xbf\xbe", 3) == 0 || strncmp(text, "\xef\xbf\xbf", 3) == 0;
}

void escape_xml(const char *text, size_t size, FILE *out)
{
	for (size_t i = 0; i < size && text[i]; i++) {
		if (strchr("<>&\"'", text[i])) {
			fprintf(out, "&#%d;", text[i]);
		} else if (is_noncharacter(text + i)) {
			fputc('?', out);
			i += 2;
		} else {
			fputc(text[i], out);
		}
	}
}

void escape_csv(const char *text, FILE *out)
{
	const char *first = text + strspn(text, " ");
	bool quoted = strpbrk(text, "\",;");

	if (quoted)
		fputc('"', out);
	if (*first && strchr("=+-@", *first))
		fputc('\'', out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	if (quoted)
		fputc('"', out);
}
