/* Parca's WriteRaw. Unlike gRPC itself, gRPC-Web gets through proxies that speak only HTTP/1.1. */
#include "net/export/grpc.h"
#include "net/export/push_series.h"

static void wrap(struct buffer *body, Push__Label **labels, size_t label_count,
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
	/* Messages that are joined end to end merge. */
	if (!body->size)
		grpc_begin_frame(body, false);
	export_append(body, &request.base);
	grpc_end_frame(body);
}

static int add(const struct series_piece *piece, const struct buffer *pprof,
	       struct export_request *request)
{
	return push_add(piece, pprof, request, wrap);
}

static int cut(struct export_batch *batch, export_requests *requests)
{
	/* It takes 64 MiB, but gives a request only 5 s to arrive. */
	static const struct series_format format = {
		.bytes = 4 * MIB,
		.samples = SIZE_MAX,
		.depth = INT32_MAX,
		.identify = push_identify,
		.encode = push_encode,
		.add = add,
	};

	return series_export(&format, batch, requests);
}

static void judge(const struct http_reply *reply, struct upload_attempt *attempt)
{
	switch (grpc_read_status(reply, attempt)) {
	case -EPROTO:
		break;
	case GRPC_OK:
		attempt->verdict = VERDICT_ACCEPTED;
		break;
	case GRPC_INVALID_ARGUMENT:
	case GRPC_ALREADY_EXISTS:
	case GRPC_OUT_OF_RANGE:
		attempt->verdict = VERDICT_REFUSED;
		break;
	case GRPC_UNKNOWN:
	case GRPC_INTERNAL:
		attempt->verdict = VERDICT_UNCLEAR;
		break;
	default:
		attempt->verdict = VERDICT_LATER;
	}
}

const struct exporter parca_exporter = {
	.path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
	.headers = { "Content-Type: application/grpc-web+proto", "X-Grpc-Web: 1" },
	.max_age = NEVER,
	.cut = cut,
	.judge = judge,
};
