#include "net/export/exporter.h"

#include <ctype.h>
#include <string.h>

#define ROW(id, name) { name, &id##_exporter },

const struct exporter *exporter_find(const char *name)
{
	static const struct {
		const char *name;
		const struct exporter *exporter;
	} table[] = { EXPORTERS(ROW) };

	for (size_t i = 0; name && i < ARRAY_SIZE(table); i++)
		if (strcasecmp(table[i].name, name) == 0)
			return table[i].exporter;
	return NULL;
}

void export_requests_release(export_requests *requests)
{
	for (size_t i = 0; i < requests->count; i++) {
		buffer_release(&requests->items[i].body);
		free(requests->items[i].header);
	}
	free(requests->items);
	*requests = (export_requests){ 0 };
}

void export_append(struct buffer *body, const ProtobufCMessage *message)
{
	uint8_t *room = buffer_extend(body, protobuf_c_message_get_packed_size(message));

	if (room)
		protobuf_c_message_pack(message, room);
}

bool export_asks_for_tls(const struct http_reply *reply)
{
	return reply->status == 400 &&
	       (strstr(reply->body, "HTTPS") || strstr(reply->body, "SSL certificate"));
}

/* Only a reply that is about what was sent may condemn it. */
static enum upload_verdict judge_status(const struct http_reply *reply)
{
	switch (reply->status) {
	case 400:
		return export_asks_for_tls(reply) ? VERDICT_LATER : VERDICT_REFUSED;
	case 409: /* Conflict */
	case 413: /* Content Too Large */
	case 422: /* Unprocessable Content */
		return VERDICT_REFUSED;
	case 500:
		return VERDICT_UNCLEAR;
	default:
		return reply->status / 100 == 2 ? VERDICT_ACCEPTED : VERDICT_LATER;
	}
}

void export_judge_stranger(const struct http_reply *reply, struct upload_attempt *attempt)
{
	if (reply->status != 413) /* a proxy's limit on size is as final as the server's */
		attempt->verdict = VERDICT_LATER;
	if (reply->status / 100 == 2)
		snprintf(attempt->words, sizeof(attempt->words),
			 "HTTP %ld, but not in the back end's protocol; is that its URL? %.200s",
			 reply->status, reply->body);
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

void exporter_judge(const struct exporter *exporter, const struct http_reply *reply,
		    struct upload_attempt *attempt)
{
	attempt->verdict = judge_status(reply);
	attempt->retry_after = reply->retry_after;
	if (!reply->status)
		snprintf(attempt->words, sizeof(attempt->words), "%.500s", reply->body);
	else
		snprintf(attempt->words, sizeof(attempt->words), "HTTP %ld%s%s%.400s",
			 reply->status,
			 reply->status / 100 == 3 ? ", a redirect, which is never followed" : "",
			 *reply->body ? ": " : "", reply->body);
	if (reply->status && exporter->judge)
		exporter->judge(reply, attempt);
	squeeze_spaces(attempt->words);
}
