/* POST requests, through libcurl. They block, and connections are kept between them. */
#pragma once

#include "base/buffer.h"

/* How to reach a server. Every text but the URL may be NULL. */
struct http_route {
	const char *url;
	const char *proxy;
	const char *token_file; /* a bearer token or, with a user, the password */
	const char *user;
	const char *ca_file;
	const char *certificate_file;
	const char *key_file;
	uint64_t timeout; /* for the whole of a request */
};

/* Its texts end with a NUL, and hold no credentials even if the server echoed them. */
struct http_reply {
	long status;	      /* 0 if none came, and then `body` says why */
	uint64_t retry_after; /* or 0 */
	char grpc_status[16]; /* these two are headers */
	char grpc_message[512];
	size_t size;
	char body[2 * KIB]; /* the beginning */
};

/* `headers` end with NULL. A redirect is a reply like any other: it is never followed. */
void http_post(const struct http_route *route, const char *const *headers,
	       const struct buffer *body, struct http_reply *ret);

/* Returns NULL, or what is wrong with it, without repeating it. */
const char *http_check_url(const char *url);
/* The host and port of a checked URL: the part that can be logged. Returns their length. */
int http_url_host(const char *url, const char **ret_start);
/* The URL with `path` at the end of its own, unless it is there already. The caller frees it. */
char *http_url_with(const char *url, const char *path);
