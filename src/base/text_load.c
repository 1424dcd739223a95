#include "base/text_load.h"

#include <iconv.h>

#include "base/text.h"

#define UTF8_MARK "\xef\xbb\xbf"

/* PowerShell's ">" writes UTF-16. */
static bool is_utf16(const uint8_t *head, size_t size)
{
	return size >= 2 && (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0);
}

bool text_recognise(const uint8_t *head, size_t size)
{
	return !size || is_utf16(head, size) || !memchr(head, 0, size);
}

static int convert_utf16(struct buffer *bytes)
{
	CLEANUP(buffer_release) struct buffer wide = buffer_take(bytes);
	size_t left = wide.size, room = wide.size / 2 * 3;
	char *from = (char *)wide.data, *to = buffer_extend(bytes, room);

	if (!to)
		return -ENOMEM;

	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return -EILSEQ;
	iconv(converter, &from, &left, &to, &room);
	iconv_close(converter);
	bytes->size -= room;
	return left ? -EILSEQ : 0;
}

int text_decode(struct buffer *bytes)
{
	int r = is_utf16(bytes->data, bytes->size) ? convert_utf16(bytes) : 0;

	buffer_append(bytes, "", 1);
	if (r < 0 || bytes->failed)
		return r ?: -ENOMEM;
	if (text_after((char *)bytes->data, UTF8_MARK)) {
		bytes->size -= strlen(UTF8_MARK);
		memmove(bytes->data, bytes->data + strlen(UTF8_MARK), bytes->size);
	}
	bytes->size--;
	return 0;
}

int text_load(int fd, size_t limit, char **ret)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };

	for (ssize_t got = 1; got > 0;) {
		void *room = buffer_extend(&bytes, BUFSIZ);

		if (!room)
			return -ENOMEM;
		got = TEMP_FAILURE_RETRY(read(fd, room, BUFSIZ));
		if (got < 0)
			return last_error();
		bytes.size -= BUFSIZ - got;
		if (bytes.size > limit)
			return -EFBIG;
	}

	int r = text_decode(&bytes);

	if (r < 0 || strlen((char *)bytes.data) != bytes.size)
		return r ?: -EILSEQ;
	*ret = (char *)buffer_take(&bytes).data;
	return 0;
}
