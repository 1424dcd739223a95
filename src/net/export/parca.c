/* Parca's WriteRaw. Unlike gRPC itself, gRPC-Web gets through proxies that speak only HTTP/1.1. */
#include "net/export/grpc.h"
#include "net/export/push_series.h"

static void add(struct buffer *body, Push__Label **labels, size_t label_count,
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
	grpc_append(body, &request.base);
}

static int cut(struct export_batch *batch, export_requests *requests)
{
	/* It takes 64 MiB, but gives a request only 5 s to arrive. */
	static const struct push_format format = {
		.bytes = 4 * MIB,
		.samples = SIZE_MAX,
		.depth = INT32_MAX,
		.add = add,
	};

	return push_series_export(&format, batch, requests);
}

const struct exporter parca_exporter = {
	.path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
	.headers = { "Content-Type: application/grpc-web+proto", "X-Grpc-Web: 1" },
	.max_age = NEVER,
	.cut = cut,
	.judge = grpc_judge,
};
