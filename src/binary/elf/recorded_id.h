/* A build ID as a recording holds it: the first 20 bytes, padded with zeros. */
#pragma once

#include <string.h>

#include "base/macros.h"

struct recorded_id {
	uint8_t size; /* 0 if there is none. Old versions of perf count the padding */
	uint8_t bytes[20];
};

static inline struct recorded_id recorded_id_of(const void *bytes, size_t size)
{
	struct recorded_id id = { MIN(size, sizeof(id.bytes)) };

	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

/* With `needs_code`, none for a separate debug file, which has the ID but not the code. */
struct recorded_id recorded_id_read(int fd, bool needs_code);

static inline bool recorded_ids_match(const struct recorded_id *a, const struct recorded_id *b)
{
	return a->size && b->size && memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

struct recorded_id_path {
	char text[64];
};

/* ".build-id/ab/cdef": where a folder of debug files, or perf's cache, has this build. */
static inline struct recorded_id_path recorded_id_path(const struct recorded_id *id)
{
	struct recorded_id_path path = { ".build-id" };
	size_t length = strlen(path.text);

	for (size_t i = 0; i < MIN(id->size, sizeof(id->bytes)); i++)
		length += snprintf(path.text + length, sizeof(path.text) - length, "%s%02x",
				   i < 2 ? "/" : "", id->bytes[i]);
	return path;
}
