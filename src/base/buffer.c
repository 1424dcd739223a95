#include "base/buffer.h"

#include <string.h>

#include "base/array.h"

void *buffer_extend(struct buffer *buffer, size_t size)
{
	if (buffer->failed ||
	    array_grow(&buffer->data, &buffer->capacity, buffer->size, MAX(size, 1), 1) < 0) {
		buffer->failed = true;
		return NULL;
	}
	buffer->size += size;
	return buffer->data + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	void *room = buffer_extend(buffer, size);

	if (room && size)
		memcpy(room, data, size);
}

void buffer_append_string(struct buffer *buffer, const char *text)
{
	if (!text)
		text = "";
	buffer_append(buffer, text, strlen(text) + 1);
}

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
