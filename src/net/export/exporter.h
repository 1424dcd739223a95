/* What differs between back ends: their paths, their requests and their replies. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/array.h"
#include "net/export/batch.h"
#include "net/http_client.h"

struct export_request {
	struct buffer body;
	char *header;  /* one of its own, or NULL */
	size_t weight; /* its size as the back end counts it: before compression */
};

typedef ARRAY(struct export_request) export_requests;

struct exporter {
	const char *path;	/* follows the user's URL */
	const char *headers[4]; /* of every request; ends with NULL */
	bool needs_http2;
	uint64_t max_age;      /* of a window that the back end will take */
	size_t weight_at_once; /* requests go side by side up to this much; 0 for one at a time */

	/* Appends the requests. The same windows must always give the same bytes. */
	int (*cut)(struct export_batch *batch, export_requests *requests);
	/* Amends what the HTTP status alone says of a reply. NULL if that is all there is to it. */
	void (*judge)(const struct http_reply *reply, struct upload_attempt *attempt);
};

#define DECLARE_EXPORTER(id, name) extern const struct exporter id##_exporter;
EXPORTERS(DECLARE_EXPORTER)

/* NULL if there is none of that name. */
const struct exporter *exporter_find(const char *name);
/* Sets the verdict, the words and the wait that the server asks for. */
void exporter_judge(const struct exporter *exporter, const struct http_reply *reply,
		    struct upload_attempt *attempt);
void export_requests_release(export_requests *requests);

/* For exporters. */

void export_append(struct buffer *body, const ProtobufCMessage *message);
/* Servers ask for TLS, or for a client's certificate, with a 400. */
bool export_asks_for_tls(const struct http_reply *reply);
/* For a reply that is not in the protocol, such as a proxy's page: the back end has not spoken. */
void export_judge_stranger(const struct http_reply *reply, struct upload_attempt *attempt);
