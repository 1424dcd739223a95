/* The framing and the statuses of gRPC and gRPC-Web. */
#pragma once

#include "net/export/exporter.h"

/* The body is one frame, which grows: messages that are joined end to end merge. */
void grpc_append(struct buffer *body, const ProtobufCMessage *message);
void grpc_judge(const struct http_reply *reply, struct upload_attempt *attempt);
