/* Pieces of a text, for the readers of text formats. */
#pragma once

#include <string.h>

#include "format/input.h"

struct span {
	const char *start;
	const char *end;
};

static inline size_t span_size(struct span span)
{
	return span.end - span.start;
}

static inline bool span_has(struct span span, const char *text)
{
	return memmem(span.start, span_size(span), text, strlen(text));
}

static inline bool span_is(struct span span, const char *text)
{
	return span_size(span) == strlen(text) && memcmp(span.start, text, strlen(text)) == 0;
}

/* Each span_take_*() cuts something off, or else leaves the span as it is. */
bool span_take_prefix(struct span *span, const char *prefix);
/* Never takes all of it. */
bool span_take_suffix(struct span *span, const char *suffix);
/* The first or the last run of anything but blanks, with the blanks around it. */
struct span span_take_word(struct span *span);
struct span span_take_last_word(struct span *span);
/* Digits in base 10 or 16: at least one, and no more than fit. */
bool span_take_number(struct span *span, unsigned base, uint64_t *ret);
/* "12", "12." or "12.5": the whole part, and the rest in units of 1/`scale`, a power of ten. */
bool span_take_decimal(struct span *span, uint64_t scale, uint64_t *ret_whole, uint64_t *ret_part);
/* A line without its end, which is LF, CRLF or CR, and without the blanks around it. */
struct span span_take_line(struct span *text);

/* Logs that a line is not `what`, quoting its end, and returns -EBADMSG. */
int span_refuse_line(const struct input *input, size_t number, struct span line, const char *what);

static inline struct span span_of(const void *data, size_t size)
{
	return (struct span){ data, (const char *)data + size };
}
