/* Text files, as editors and shells save them: UTF-8, or UTF-16 with its byte order mark. */
#pragma once

#include "base/buffer.h"

/* Whether bytes that begin so are text. */
bool text_recognise(const uint8_t *head, size_t size);
/*
 * Leaves UTF-8 in `bytes`, without a byte order mark, and followed by a NUL that its size does not
 * count. Returns -EILSEQ for broken UTF-16. Other bytes stay as they are: see text_clean().
 */
int text_decode(struct buffer *bytes);
/*
 * Reads to the end and decodes, into a string that the caller frees. Returns -EFBIG beyond `limit`
 * bytes, and -EILSEQ for what is not text. None of these log.
 */
int text_load(int fd, size_t limit, char **ret);
