/*
 * Pyroscope's push API, in the Connect protocol.
 *
 * It stores each series of a request on its own, and answers with one error, which does not say
 * whose it is. So a request holds one series: then a reply tells the fate of all that was sent. An
 * answer may wait for a flush to storage, so many go at once.
 */
#include "base/text.h"
#include "net/export/push_series.h"
#include "net/export/pyroscope_limits.h"

#define CONTENT_TYPE "application/proto"

static void wrap(struct buffer *body, Push__Label **labels, size_t label_count,
		 Push__Profile *profile)
{
	Push__PyroscopeRequest__Series series = PUSH__PYROSCOPE_REQUEST__SERIES__INIT;
	Push__PyroscopeRequest request = PUSH__PYROSCOPE_REQUEST__INIT;

	series.labels = labels;
	series.n_labels = label_count;
	series.profile = profile;
	request.series = &series;
	export_append(body, &request.base);
}

static int add(const struct series_piece *piece, const struct buffer *pprof,
	       struct export_request *request)
{
	return push_add(piece, pprof, request, wrap);
}

static int cut(struct export_batch *batch, export_requests *requests)
{
	static const struct series_format format = {
		PYROSCOPE_LIMITS,
		.identify = push_identify,
		.encode = push_encode,
		.add = add,
	};

	return series_export(&format, batch, requests);
}

/* Only the words tell these from its limit on rate and its quota for a whole tenant. */
static bool is_quota_of_one_series(const struct http_reply *reply)
{
	return reply->status == 429 && (strstr(reply->body, "for usage group") ||
					strstr(reply->body, "active series limit"));
}

static void judge(const struct http_reply *reply, struct upload_attempt *attempt)
{
	bool is_own_success = reply->status == 200 && text_after(reply->content_type, CONTENT_TYPE);

	if (attempt->verdict == VERDICT_ACCEPTED ? !is_own_success
						 : !!text_after(reply->content_type, "text/html"))
		export_judge_stranger(reply, attempt);
	else if (is_quota_of_one_series(reply))
		attempt->verdict = VERDICT_REFUSED;
}

const struct exporter pyroscope_exporter = {
	.path = "/push.v1.PusherService/Push",
	.headers = { "Content-Type: " CONTENT_TYPE },
	.max_age = 55 * MINUTE, /* it refuses what is an hour old */
	.weight_at_once = PYROSCOPE_MAX_BYTES,
	.cut = cut,
	.judge = judge,
};
