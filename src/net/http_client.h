/* POST requests, through libcurl. They block, and connections are kept between them. */
#pragma once

#include "base/net_messages.h"
#include "base/token.h"

/* The contents of a route's files. */
struct http_credentials {
	struct token token;
	struct buffer pem[CREDENTIALS]; /* of the others */
};

/* Its texts end with a NUL, and hold no credentials even if the server echoed them. */
struct http_reply {
	long status;	       /* 0 if none came, and then `body` says why */
	uint64_t retry_after;  /* or 0 */
	char content_type[64]; /* these four are headers */
	char grpc_status[16];
	char grpc_message[512];
	char grpc_details[2 * KIB];
	size_t size;
	char body[2 * KIB]; /* the beginning */
};

struct http_post {
	const char *headers[8]; /* ends with NULL */
	const struct buffer *body;
	bool needs_http2;
	struct http_reply reply;
};

/* Sends them side by side. A redirect is a reply like any other: it is never followed. */
int http_post_all(const struct http_route *route, const struct http_credentials *credentials,
		  struct http_post *posts, size_t count);
/* Puts stars for the token, its base64, and the values of the route's headers. */
void http_hide_secrets(const struct http_route *route, const struct http_credentials *credentials,
		       char *text, size_t size);
