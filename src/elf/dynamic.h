/* What a 64-bit file asks of the dynamic loader. Found through PT_DYNAMIC, not through sections. */
#pragma once

#include "elf/binary.h"

/* The value of the first entry with a tag, or 0. */
uint64_t dynamic_value(const struct binary *binary, int64_t tag);

/* Whether the file's DT_SONAME starts with a short prefix. */
bool dynamic_name_starts_with(const struct binary *binary, const char *prefix);

/* As binary_read_at(), but with pointers into the file as they would be if it were loaded at 0. */
int dynamic_read_relocated(const struct binary *binary, uint64_t address, uint64_t size,
			   struct buffer *out);
