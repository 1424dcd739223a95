/* Numbers as people type them. Each returns 0, -EINVAL for another form, or -ERANGE. */
#pragma once

#include "base/macros.h"

/* Decimal digits and nothing else. */
int parse_unsigned(const char *text, uint64_t *ret);
/* "500ms", "1.5s", "15min", "1h30m", "7d" or bare seconds, as nanoseconds. */
int parse_duration(const char *text, uint64_t *ret);
/* "4096", "64K", "1.5G" or "64MiB", as bytes. K, M, G and T are powers of 1024. */
int parse_size(const char *text, uint64_t *ret);
