#include "net/export/grpc.h"

#include <endian.h>
#include <string.h>

#include "base/parse.h"

/* A frame is a byte of flags, a big-endian 32-bit size, and so many bytes. */
#define FRAME_HEADER 5
#define TRAILER_FLAG 0x80

void grpc_append(struct buffer *body, const ProtobufCMessage *message)
{
	if (!body->size)
		buffer_append(body, (uint8_t[FRAME_HEADER]){ 0 }, FRAME_HEADER);
	export_append(body, message);
	if (!body->failed)
		memcpy(body->data + 1, &(uint32_t){ htobe32(body->size - FRAME_HEADER) },
		       sizeof(uint32_t));
}

static enum upload_verdict judge_status(uint64_t status)
{
	switch (status) {
	case 0:
		return VERDICT_ACCEPTED;
	case 3:	 /* invalid argument */
	case 6:	 /* already exists */
	case 11: /* out of range */
		return VERDICT_REFUSED;
	case 2:	 /* unknown */
	case 13: /* internal */
		return VERDICT_UNCLEAR;
	default:
		return VERDICT_LATER;
	}
}

/* gRPC-Web ends a body with a frame of "NAME: VALUE" lines. `value` stays if it has no such one. */
static void find_trailer(const struct http_reply *reply, const char *name, char *value, size_t size)
{
	struct reader body = reader_of(reply->body, reply->size);
	char lines[sizeof(reply->body)] = "";

	while (reader_left(&body)) {
		bool is_trailer = reader_u8(&body) & TRAILER_FLAG;
		size_t length = be32toh(reader_u32(&body));
		struct reader frame = reader_slice(&body, MIN(length, reader_left(&body)));

		if (is_trailer)
			reader_copy(&frame, lines, frame.size);
	}

	const char *found = strcasestr(lines, name);

	if (!found)
		return;
	found += strlen(name) + strspn(found + strlen(name), " ");
	snprintf(value, size, "%.*s", (int)strcspn(found, "\r\n"), found);
}

void grpc_judge(const struct http_reply *reply, struct upload_attempt *attempt)
{
	char status[sizeof(reply->grpc_status)], message[sizeof(reply->grpc_message)];
	uint64_t number;

	memcpy(status, reply->grpc_status, sizeof(status));
	memcpy(message, reply->grpc_message, sizeof(message));
	find_trailer(reply, "grpc-status:", status, sizeof(status));
	find_trailer(reply, "grpc-message:", message, sizeof(message));
	if (parse_unsigned(status, &number) < 0) {
		export_judge_stranger(reply, attempt);
		return;
	}
	attempt->verdict = judge_status(number);
	snprintf(attempt->words, sizeof(attempt->words), "gRPC status %s: %.400s", status, message);
}
