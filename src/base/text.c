#include "base/text.h"

/* Unicode's line and paragraph separators, and the controls that reorder the text around them. */
static bool moves_text(uint32_t code)
{
	return code == 0x61c || code == 0x200e || code == 0x200f ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* The length of the printable UTF-8 character at `bytes`, or 0 if there is none. */
static size_t printable_length(const uint8_t *bytes, size_t left)
{
	/* Anything smaller is an overlong form or, with two bytes, a C1 control. */
	static const uint32_t smallest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };

	if (bytes[0] < 0x80)
		return bytes[0] >= ' ' && bytes[0] != 0x7f;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t code = bytes[0] & (0x7fU >> length);

	if (length > left)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return moves_text(code) ? 0 : length;
}

void text_clean(char *text, size_t size)
{
	for (size_t i = 0; i < size;) {
		size_t length = printable_length((const uint8_t *)text + i, size - i);

		if (length)
			i += length;
		else
			text[i++] = '?';
	}
}

size_t text_encode(uint32_t point, char to[static TEXT_MAX_ENCODED])
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	for (size_t i = more; i > 0; i--, point >>= 6)
		to[i] = (char)(0x80 | (point & 0x3f));
	to[0] = (char)(leads[more] | point);
	return more + 1;
}
