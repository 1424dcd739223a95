/*
 * OpenTelemetry's protocol, over HTTP and gRPC. Its profiles are in alpha, and all that is known of
 * their schema is in this folder.
 *
 * A server may be Pyroscope, or a collector that passes requests on to it as they are. So they keep
 * to its limits, and each holds one series: see pyroscope.c.
 */
#include "format/gzip.h"
#include "net/export/grpc.h"
#include "net/export/otlp/reply.h"
#include "net/export/otlp/request.h"
#include "net/export/pyroscope_limits.h"

#define SCHEMA_HEADER "otlp-profiles-development-version: 1"

static int append_body(const struct series_piece *piece, const struct buffer *encoded,
		       struct export_request *request, const char *gzip_header)
{
	if (piece->target->is_uncompressed) {
		buffer_append(&request->body, encoded->data, encoded->size);
		return request->body.failed ? -ENOMEM : 0;
	}
	request->header = strdup(gzip_header);
	return request->header ? gzip_append(encoded->data, encoded->size, &request->body)
			       : -ENOMEM;
}

static int add_http(const struct series_piece *piece, const struct buffer *encoded,
		    struct export_request *request)
{
	return append_body(piece, encoded, request, "Content-Encoding: gzip");
}

static int add_grpc(const struct series_piece *piece, const struct buffer *encoded,
		    struct export_request *request)
{
	grpc_begin_frame(&request->body, !piece->target->is_uncompressed);

	int r = append_body(piece, encoded, request, "grpc-encoding: gzip");

	grpc_end_frame(&request->body);
	return r;
}

#define FORMAT(adder)                                                                     \
	(&(const struct series_format){ PYROSCOPE_LIMITS, .keeps_labels = true,           \
					.identify = otlp_identify, .encode = otlp_encode, \
					.add = (adder) })

static int cut_http(struct export_batch *batch, export_requests *requests)
{
	return series_export(FORMAT(add_http), batch, requests);
}

static int cut_grpc(struct export_batch *batch, export_requests *requests)
{
	return series_export(FORMAT(add_grpc), batch, requests);
}

const struct exporter otlp_exporter = {
	.path = "/v1development/profiles",
	.headers = { "Content-Type: " OTLP_HTTP_TYPE, SCHEMA_HEADER },
	.max_age = NEVER,
	.weight_at_once = PYROSCOPE_MAX_BYTES,
	.cut = cut_http,
	.judge = otlp_judge_http,
};

const struct exporter otlp_grpc_exporter = {
	.path = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
	.headers = { "content-type: application/grpc", "te: trailers", SCHEMA_HEADER },
	.needs_http2 = true,
	.max_age = NEVER,
	.weight_at_once = PYROSCOPE_MAX_BYTES,
	.cut = cut_grpc,
	.judge = otlp_judge_grpc,
};
