#include "net/upload.h"

#include <malloc.h>
#include <string.h>
#include <zlib.h>

#include "net/export/exporter.h"
#include "net/link.h"
#include "net/url.h"

#define MAX_PEM_SIZE (8 * MIB)

/* A batch, as requests. It is kept between the orders for it, to be cut only once. */
struct cutting {
	struct buffer order; /* without its progress; the target's texts point into it */
	struct upload_target target;
	const struct exporter *exporter;
	struct export_batch batch;
	export_requests requests;
	uint64_t checksum;
};

static void cutting_release(struct cutting *cutting)
{
	buffer_release(&cutting->order);
	export_requests_release(&cutting->requests);
	*cutting = (struct cutting){ 0 };
	malloc_trim(0);
}

static int open_window(uint32_t place)
{
	return link_open(NET_OPEN_WINDOW, place);
}

/* Takes over the order, unless it has been cut already. */
static int cut(struct cutting *cutting, struct buffer *order)
{
	if (order->size == cutting->order.size &&
	    memcmp(order->data, cutting->order.data, order->size) == 0)
		return 0;
	cutting_release(cutting);
	cutting->order = buffer_take(order);

	struct reader body = reader_of(cutting->order.data, cutting->order.size);
	struct upload_order head;

	reader_copy(&body, &head, sizeof(head));
	cutting->target = upload_target_read(&body);
	cutting->exporter = exporter_find(cutting->target.protocol);
	if (body.failed || !cutting->exporter)
		return -EINVAL;
	cutting->batch =
		(struct export_batch){ &cutting->target, head.first, head.windows, open_window };

	int r = cutting->exporter->cut(&cutting->batch, &cutting->requests);

	for (size_t i = 0; i < cutting->requests.count; i++)
		cutting->checksum = crc32_z(cutting->checksum, cutting->requests.items[i].body.data,
					    cutting->requests.items[i].body.size);
	return r;
}

/* Lists the requests of this round in the report. */
static void choose(const struct cutting *cutting, struct upload_progress progress,
		   struct upload_report *report)
{
	size_t weight = 0;

	if (progress.checksum != cutting->checksum)
		progress = (struct upload_progress){ 0 };
	for (uint64_t i = 0;
	     i < UPLOAD_LOOK_AHEAD && progress.settled + i < cutting->requests.count; i++) {
		const struct export_request *request =
			&cutting->requests.items[progress.settled + i];

		if (progress.ahead >> i & 1)
			continue;
		weight += request->weight;
		if (report->attempt_count == UPLOAD_MAX_AT_ONCE ||
		    (report->attempt_count && weight >= cutting->exporter->weight_at_once))
			break;
		report->attempts[report->attempt_count++] =
			(struct upload_attempt){ progress.settled + i, request->body.size };
	}
}

static void credentials_release(struct http_credentials *credentials)
{
	token_wipe(&credentials->token);
	for (struct buffer *pem = credentials->pem; pem < credentials->pem + CREDENTIALS; pem++) {
		if (pem->size)
			explicit_bzero(pem->data, pem->size);
		buffer_release(pem);
	}
}

/* Returns NULL, or what is wrong with the file. */
static const char *read_credential(enum credential which, struct http_credentials *credentials)
{
	CLEANUP(closep) int fd = link_open(NET_OPEN_CREDENTIAL, which);

	if (fd >= 0 && which == CREDENTIAL_TOKEN)
		return token_read(fd, &credentials->token);

	int r = fd < 0 ? fd : link_read_file(fd, MAX_PEM_SIZE, &credentials->pem[which]);

	return r == -EBADMSG ? "it is empty" : r < 0 ? strerror(-r) : NULL;
}

/* They are read for each round, so that they can be replaced. A failure is its only attempt. */
static bool read_credentials(const struct http_route *route, struct http_credentials *credentials,
			     struct upload_report *report)
{
	for (enum credential which = 0; which < CREDENTIALS; which++) {
		const char *fault =
			route->files[which] ? read_credential(which, credentials) : NULL;

		if (!fault)
			continue;
		report->attempt_count = 1;
		report->attempts->verdict = VERDICT_LATER;
		snprintf(report->attempts->words, sizeof(report->attempts->words),
			 "cannot use %s: %s", route->files[which], fault);
		return false;
	}
	return true;
}

static void prepare_post(const struct exporter *exporter, const struct export_request *request,
			 const char *tenant, struct http_post *ret)
{
	const char **next = ret->headers;

	*ret = (struct http_post){ .body = &request->body, .needs_http2 = exporter->needs_http2 };
	for (const char *const *header = exporter->headers; *header; header++)
		*next++ = *header;
	if (request->header)
		*next++ = request->header;
	*next = tenant;
}

static int post(const struct cutting *cutting, struct upload_report *report)
{
	CLEANUP(credentials_release) struct http_credentials credentials = { 0 };
	const char *path = cutting->target.has_whole_url ? "" : cutting->exporter->path;
	CLEANUP(freep) char *url = url_with_path(cutting->target.route.url, path);
	CLEANUP(freep) char *tenant = NULL;
	struct http_route route = cutting->target.route;
	struct http_post posts[UPLOAD_MAX_AT_ONCE];

	if (!url || (cutting->target.tenant &&
		     asprintf(&tenant, "X-Scope-OrgID: %s", cutting->target.tenant) < 0))
		return -ENOMEM;
	if (!read_credentials(&route, &credentials, report))
		return 0;
	route.url = url;
	for (size_t i = 0; i < report->attempt_count; i++)
		prepare_post(cutting->exporter,
			     &cutting->requests.items[report->attempts[i].number], tenant,
			     &posts[i]);

	int r = http_post_all(&route, &credentials, posts, report->attempt_count);

	for (size_t i = 0; r == 0 && i < report->attempt_count; i++) {
		char *words = report->attempts[i].words;

		exporter_judge(cutting->exporter, &posts[i].reply, &report->attempts[i]);
		/* They may have come compressed. */
		http_hide_secrets(&route, &credentials, words, strlen(words));
	}
	return r;
}

/* Whether this round has settled all that was left. */
static bool is_over(struct upload_progress progress, const struct upload_report *report)
{
	uint64_t settled = progress.checksum != report->checksum
				   ? 0
				   : progress.settled + __builtin_popcountll(progress.ahead);

	for (size_t i = 0; i < report->attempt_count; i++)
		settled += verdict_is_final(report->attempts[i].verdict);
	return settled >= report->requests;
}

static int carry_out(struct cutting *cutting, struct buffer *order)
{
	struct upload_progress progress;

	if (order->size < sizeof(struct upload_order))
		return -EPROTO;
	memcpy(&progress, order->data + offsetof(struct upload_order, progress), sizeof(progress));
	memset(order->data + offsetof(struct upload_order, progress), 0, sizeof(progress));

	int r = cut(cutting, order);
	struct upload_report report = { cutting->checksum, cutting->requests.count,
					cutting->batch.deleted, cutting->batch.unreadable,
					cutting->batch.read_error };

	if (r == 0)
		choose(cutting, progress, &report);
	if (report.attempt_count)
		r = post(cutting, &report);
	if (r < 0 || is_over(progress, &report))
		cutting_release(cutting);
	return link_send(r, &report, sizeof(report));
}

static int check(const struct buffer *request)
{
	struct reader body = reader_of(request->data, request->size);
	struct upload_target target = upload_target_read(&body);
	const struct exporter *exporter = exporter_find(target.protocol);

	if (!exporter)
		return link_send(-EINVAL, NULL, 0);

	struct upload_check result = { exporter->max_age };

	snprintf(result.fault, sizeof(result.fault), "%s",
		 url_check(target.route.url ?: "", result.host) ?: "");
	return link_send(0, &result, sizeof(result));
}

int upload_serve(void)
{
	CLEANUP(cutting_release) struct cutting cutting = { 0 };
	int r = 0;

	while (r == 0) {
		CLEANUP(message_release) struct message request = EMPTY_MESSAGE;

		r = link_receive(&request);
		if (r == 0)
			r = request.code == NET_CHECK ? check(&request.body)
						      : carry_out(&cutting, &request.body);
	}
	return r;
}
