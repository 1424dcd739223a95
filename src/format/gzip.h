/* gzip, for whole runs of bytes. */
#pragma once

#include "base/buffer.h"

int gzip_write(const void *data, size_t size, FILE *out);
int gzip_append(const void *data, size_t size, struct buffer *out);

bool gzip_recognise(const uint8_t *head, size_t size);
/* Appends what `data` holds to `out`. Returns -EFBIG past `limit` bytes, -EBADMSG if damaged. */
int gzip_read(const void *data, size_t size, size_t limit, struct buffer *out);
