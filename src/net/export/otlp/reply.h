/* OTLP's rules on what is sent again. But a fault of the address or the credentials loses nothing.
 */
#pragma once

#include "net/export/exporter.h"

#define OTLP_HTTP_TYPE "application/x-protobuf"

void otlp_judge_http(const struct http_reply *reply, struct upload_attempt *attempt);
void otlp_judge_grpc(const struct http_reply *reply, struct upload_attempt *attempt);
