#include "binary/symbol/lines.h"

#include <string.h>

int lines_read(int fd, struct lines_position *position, uint64_t limit, line_visitor *visit,
	       void *data)
{
	CLEANUP(freep) char *block = malloc(LINES_MAX_LENGTH);
	size_t held = 0; /* bytes of `block`, which starts at the position */

	if (!block)
		return -ENOMEM;
	while (position->offset < limit) {
		/* Never reads a byte twice: going back makes a file in /proc start all over. */
		ssize_t got = pread(fd, block + held, LINES_MAX_LENGTH - held,
				    (off_t)(position->offset + held));
		char *line = block;

		if (got < 0)
			return last_error();
		if (got == 0) {
			block[held] = '\0';
			return held > 0 && !position->skipping ? visit(block, data) : 0;
		}
		held += got;
		for (char *end; position->offset < limit && (end = memchr(line, '\n', held));) {
			size_t size = end + 1 - line;
			int error;

			*end = '\0';
			error = position->skipping ? 0 : visit(line, data);
			if (error)
				return error;
			*position = (struct lines_position){ .offset = position->offset + size };
			line += size;
			held -= size;
		}
		if (held == LINES_MAX_LENGTH) {
			position->offset += held;
			position->skipping = true;
			held = 0;
		}
		memmove(block, line, held);
	}
	return 0;
}

static int hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

bool line_take_hex(char **line, uint64_t *ret)
{
	char *at = *line + strspn(*line, " \t");
	uint64_t value = 0;

	if (at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
		at += 2;
	if (hex_digit(*at) < 0)
		return false;
	for (; hex_digit(*at) >= 0 && value >> 60 == 0; at++)
		value = value << 4 | hex_digit(*at);
	if (*at != ' ' && *at != '\t')
		return false;
	*line = at + strspn(at, " \t");
	*ret = value;
	return true;
}
