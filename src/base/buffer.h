/*
 * A growable run of bytes. A zeroed buffer is empty. Running out of memory is sticky, so that a
 * writer appends freely and checks `failed` once, at the end.
 */
#pragma once

#include "base/macros.h"

struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

/* Adds `size` uninitialised bytes and returns them, or NULL. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
/* Appends the text with its NUL, as reader_string() expects. NULL stands for "". */
void buffer_append_string(struct buffer *buffer, const char *text);
/* Frees the bytes and leaves the buffer empty. */
void buffer_release(struct buffer *buffer);

/* Moves the bytes out, and leaves the buffer empty. */
static inline struct buffer buffer_take(struct buffer *buffer)
{
	struct buffer taken = *buffer;

	*buffer = (struct buffer){ 0 };
	return taken;
}
