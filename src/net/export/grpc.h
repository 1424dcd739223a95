/* The framing and the statuses of gRPC and gRPC-Web. */
#pragma once

#include "net/export/exporter.h"

enum grpc_status {
	GRPC_OK = 0,
	GRPC_CANCELLED = 1,
	GRPC_UNKNOWN = 2,
	GRPC_INVALID_ARGUMENT = 3,
	GRPC_DEADLINE_EXCEEDED = 4,
	GRPC_NOT_FOUND = 5,
	GRPC_ALREADY_EXISTS = 6,
	GRPC_PERMISSION_DENIED = 7,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_ABORTED = 10,
	GRPC_OUT_OF_RANGE = 11,
	GRPC_UNIMPLEMENTED = 12,
	GRPC_INTERNAL = 13,
	GRPC_UNAVAILABLE = 14,
	GRPC_DATA_LOSS = 15,
	GRPC_UNAUTHENTICATED = 16,
};

/* A body is one frame. More may be appended after its end, if it is then ended again. */
void grpc_begin_frame(struct buffer *body, bool is_compressed);
void grpc_end_frame(struct buffer *body);

/* Sets the words, and returns the status. A reply with none is judged a stranger's: -EPROTO. */
int grpc_read_status(const struct http_reply *reply, struct upload_attempt *attempt);
/* As much of the reply's message as was kept. */
struct reader grpc_read_message(const struct http_reply *reply, bool *ret_is_compressed);
