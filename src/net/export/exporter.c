#include "net/export/exporter.h"

#include <ctype.h>
#include <endian.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/reader.h"
#include "base/text.h"

/* A frame is a byte of flags, a big-endian 32-bit size, and so many bytes. */
#define GRPC_FRAME_HEADER 5
#define GRPC_TRAILER_FLAG 0x80

static void append_message(struct buffer *body, const ProtobufCMessage *message)
{
	uint8_t *room = buffer_extend(body, protobuf_c_message_get_packed_size(message));

	if (room)
		protobuf_c_message_pack(message, room);
}

static void add_for_pyroscope(struct buffer *body, Push__Label **labels, size_t label_count,
			      Push__Profile *profile)
{
	Push__PyroscopeRequest__Series series = PUSH__PYROSCOPE_REQUEST__SERIES__INIT;
	Push__PyroscopeRequest request = PUSH__PYROSCOPE_REQUEST__INIT;

	series.labels = labels;
	series.n_labels = label_count;
	series.profile = profile;
	request.series = &series;
	append_message(body, &request.base);
}

/* The body is one frame, which grows. */
static void add_for_parca(struct buffer *body, Push__Label **labels, size_t label_count,
			  Push__Profile *profile)
{
	Push__ParcaRequest__LabelSet label_set = PUSH__PARCA_REQUEST__LABEL_SET__INIT;
	Push__ParcaRequest__Series series = PUSH__PARCA_REQUEST__SERIES__INIT;
	Push__ParcaRequest request = PUSH__PARCA_REQUEST__INIT;

	label_set.labels = labels;
	label_set.n_labels = label_count;
	series.label_set = &label_set;
	series.profile = profile;
	request.series = &series;
	if (!body->size)
		buffer_append(body, (uint8_t[GRPC_FRAME_HEADER]){ 0 }, GRPC_FRAME_HEADER);
	append_message(body, &request.base);
	if (!body->failed)
		memcpy(body->data + 1, &(uint32_t){ htobe32(body->size - GRPC_FRAME_HEADER) },
		       sizeof(uint32_t));
}

static const struct push_protocol protocols[] = {
	{
		.name = "pyroscope",
		.path = "/push.v1.PusherService/Push",
		.content_type = "application/proto",
		.max_age = 55 * MINUTE, /* it refuses what is an hour old */
		/* A request above its burst of 2 MiB would get 429 for ever. */
		.limits = { .bytes = MIB, .samples = 16000, .depth = 1000 },
		.add_series = add_for_pyroscope,
	},
	{
		.name = "parca",
		.path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
		/* Unlike gRPC itself, gRPC-Web gets through proxies that speak only HTTP/1.1. */
		.content_type = "application/grpc-web+proto",
		.max_age = NEVER,
		/* It takes 64 MiB, but gives a request only 5 s to arrive. */
		.limits = { .bytes = 4 * MIB, .samples = SIZE_MAX, .depth = INT32_MAX },
		.is_grpc = true,
		.add_series = add_for_parca,
	},
	{
		.name = "http",
		.path = "",
		.content_type = "application/octet-stream",
		.max_age = NEVER,
	},
};

const struct push_protocol *push_protocol_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(protocols); i++)
		if (strcasecmp(protocols[i].name, name) == 0)
			return &protocols[i];
	return NULL;
}

static enum push_verdict judge_http(long status)
{
	switch (status) {
	case 0:
	case 408: /* Request Timeout */
	case 425: /* Too Early */
	case 429: /* Too Many Requests */
	case 502: /* Bad Gateway */
	case 503: /* Service Unavailable */
	case 504: /* Gateway Timeout */
	case 507: /* Insufficient Storage */
		return PUSH_LATER;
	case 501: /* Not Implemented */
		return PUSH_REFUSED;
	default:
		/* Pyroscope answers 500 both when its storage fails and when it cannot decode. */
		if (status >= 500)
			return PUSH_UNCLEAR;
		return status / 100 == 2 ? PUSH_ACCEPTED : PUSH_REFUSED;
	}
}

static enum push_verdict judge_grpc(uint64_t status)
{
	switch (status) {
	case 0:
		return PUSH_ACCEPTED;
	case 1:	 /* cancelled */
	case 4:	 /* deadline exceeded */
	case 8:	 /* resource exhausted */
	case 10: /* aborted */
	case 14: /* unavailable */
		return PUSH_LATER;
	case 2:	 /* unknown */
	case 13: /* internal */
		return PUSH_UNCLEAR;
	default:
		return PUSH_REFUSED;
	}
}

/* gRPC-Web ends a body with a frame of "NAME: VALUE" lines. `value` stays if it has no such one. */
static void find_trailer(const struct http_reply *reply, const char *name, char *value, size_t size)
{
	struct reader body = reader_of(reply->body, reply->size);
	char lines[sizeof(reply->body)] = "";

	while (reader_left(&body)) {
		bool is_trailer = reader_u8(&body) & GRPC_TRAILER_FLAG;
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

static void judge_grpc_reply(const struct http_reply *reply, struct push_outcome *outcome)
{
	char status[sizeof(reply->grpc_status)], message[sizeof(reply->grpc_message)];
	uint64_t number;

	memcpy(status, reply->grpc_status, sizeof(status));
	memcpy(message, reply->grpc_message, sizeof(message));
	find_trailer(reply, "grpc-status:", status, sizeof(status));
	find_trailer(reply, "grpc-message:", message, sizeof(message));
	if (parse_unsigned(status, &number) < 0) {
		*outcome = (struct push_outcome){ PUSH_REFUSED, "the reply has no gRPC status; is "
								"that Parca's URL?" };
		return;
	}
	outcome->verdict = judge_grpc(number);
	snprintf(outcome->words, sizeof(outcome->words), "gRPC status %s: %.400s", status, message);
}

/* Makes one line of an error page. */
static void squeeze_spaces(char *text)
{
	char *end = text;

	for (const char *at = text; *at; at++)
		if (!isspace((uint8_t)*at))
			*end++ = *at;
		else if (at[1] && !isspace((uint8_t)at[1]))
			*end++ = ' ';
	*end = '\0';
}

void push_judge(const struct push_protocol *protocol, const struct http_reply *reply,
		struct push_outcome *ret)
{
	ret->verdict = judge_http(reply->status);
	if (ret->verdict == PUSH_ACCEPTED && protocol->is_grpc)
		judge_grpc_reply(reply, ret);
	else if (!reply->status)
		snprintf(ret->words, sizeof(ret->words), "%.500s", reply->body);
	else
		snprintf(ret->words, sizeof(ret->words), "HTTP %ld%s%s%.400s", reply->status,
			 reply->status / 100 == 3 ? ", a redirect, which is never followed" : "",
			 *reply->body ? ": " : "", reply->body);
	squeeze_spaces(ret->words);
}
