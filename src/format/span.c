#include "format/span.h"

#include <ctype.h>

#define UTF8_BOM "\xef\xbb\xbf"
#define QUOTED_SIZE 40

bool span_take_prefix(struct span *span, const char *prefix)
{
	size_t size = strlen(prefix);

	if (span_size(*span) < size || memcmp(span->start, prefix, size) != 0)
		return false;
	span->start += size;
	return true;
}

bool span_take_suffix(struct span *span, const char *suffix)
{
	size_t size = strlen(suffix);

	if (span_size(*span) <= size || memcmp(span->end - size, suffix, size) != 0)
		return false;
	span->end -= size;
	return true;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static struct span trim(struct span span)
{
	while (span.start < span.end && is_blank(span.start[0]))
		span.start++;
	while (span.start < span.end && is_blank(span.end[-1]))
		span.end--;
	return span;
}

struct span span_take_word(struct span *span)
{
	struct span all = trim(*span), word = { all.start, all.start };

	while (word.end < all.end && !is_blank(*word.end))
		word.end++;
	*span = trim((struct span){ word.end, all.end });
	return word;
}

struct span span_take_last_word(struct span *span)
{
	struct span all = trim(*span), word = { all.end, all.end };

	while (word.start > all.start && !is_blank(word.start[-1]))
		word.start--;
	*span = trim((struct span){ all.start, word.start });
	return word;
}

static unsigned digit_value(unsigned char c)
{
	return isdigit(c) ? c - '0' : isxdigit(c) ? tolower(c) - 'a' + 10 : 16;
}

bool span_take_number(struct span *span, unsigned base, uint64_t *ret)
{
	const char *at = span->start;
	uint64_t value = 0;

	for (; at < span->end && digit_value(*at) < base; at++)
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit_value(*at), &value))
			return false;
	if (at == span->start)
		return false;
	span->start = at;
	*ret = value;
	return true;
}

bool span_take_decimal(struct span *span, uint64_t scale, uint64_t *ret_whole, uint64_t *ret_part)
{
	if (!span_take_number(span, 10, ret_whole))
		return false;
	*ret_part = 0;
	if (!span_take_prefix(span, "."))
		return true;
	for (; span_size(*span) && digit_value(*span->start) < 10; span->start++) {
		scale /= 10;
		*ret_part += scale * digit_value(*span->start);
	}
	return true;
}

struct span span_take_line(struct span *text)
{
	struct span line = { text->start, text->start };

	while (line.end < text->end && *line.end != '\n' && *line.end != '\r')
		line.end++;
	text->start = line.end;
	span_take_prefix(text, "\r");
	span_take_prefix(text, "\n");
	span_take_prefix(&line, UTF8_BOM); /* files that were joined have one each */
	return trim(line);
}

int span_refuse_line(const struct input *input, size_t number, struct span line, const char *what)
{
	int quoted = (int)MIN(span_size(line), QUOTED_SIZE);

	return input_error(input, -EBADMSG, "line %zu is not %s: \"%s%.*s\"", number, what,
			   span_size(line) > QUOTED_SIZE ? "..." : "", quoted, line.end - quoted);
}
