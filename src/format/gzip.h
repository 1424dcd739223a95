/* gzip, for whole runs of bytes. */
#pragma once

#include "base/buffer.h"

int gzip_write(const void *data, size_t size, FILE *out);
