#include "net/export/grpc.h"

#include <endian.h>
#include <string.h>

#include "base/parse.h"

/* A frame is a byte of flags, a big-endian 32-bit size, and so many bytes. */
#define FRAME_HEADER 5
#define COMPRESSED_FLAG 0x01
#define TRAILER_FLAG 0x80

void grpc_begin_frame(struct buffer *body, bool is_compressed)
{
	buffer_append(body, (uint8_t[FRAME_HEADER]){ is_compressed ? COMPRESSED_FLAG : 0 },
		      FRAME_HEADER);
}

void grpc_end_frame(struct buffer *body)
{
	if (!body->failed)
		memcpy(body->data + 1, &(uint32_t){ htobe32(body->size - FRAME_HEADER) },
		       sizeof(uint32_t));
}

static struct reader next_frame(struct reader *body, uint8_t *ret_flags)
{
	*ret_flags = reader_u8(body);

	size_t length = be32toh(reader_u32(body));

	return reader_slice(body, MIN(length, reader_left(body)));
}

struct reader grpc_read_message(const struct http_reply *reply, bool *ret_is_compressed)
{
	struct reader body = reader_of(reply->body, reply->size);
	uint8_t flags;
	struct reader frame = next_frame(&body, &flags);

	*ret_is_compressed = flags & COMPRESSED_FLAG && frame.size;
	return frame;
}

/* gRPC-Web ends a body with a frame of "NAME: VALUE" lines. `value` stays if it has no such one. */
static void find_trailer(const struct http_reply *reply, const char *name, char *value, size_t size)
{
	struct reader body = reader_of(reply->body, reply->size);
	char lines[sizeof(reply->body)] = "";

	while (reader_left(&body)) {
		uint8_t flags;
		struct reader frame = next_frame(&body, &flags);

		if (flags & TRAILER_FLAG)
			reader_copy(&frame, lines, frame.size);
	}

	const char *found = strcasestr(lines, name);

	if (!found)
		return;
	found += strlen(name) + strspn(found + strlen(name), " ");
	snprintf(value, size, "%.*s", (int)strcspn(found, "\r\n"), found);
}

int grpc_read_status(const struct http_reply *reply, struct upload_attempt *attempt)
{
	char status[sizeof(reply->grpc_status)], message[sizeof(reply->grpc_message)];
	uint64_t number;

	memcpy(status, reply->grpc_status, sizeof(status));
	memcpy(message, reply->grpc_message, sizeof(message));
	find_trailer(reply, "grpc-status:", status, sizeof(status));
	find_trailer(reply, "grpc-message:", message, sizeof(message));
	if (parse_unsigned(status, &number) < 0) {
		export_judge_stranger(reply, attempt);
		return -EPROTO;
	}
	snprintf(attempt->words, sizeof(attempt->words), "gRPC status %s: %.400s", status, message);
	return (int)MIN(number, INT32_MAX);
}
