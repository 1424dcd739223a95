#include "net/http_client.h"

#include <ctype.h>
#include <curl/curl.h>

#include "base/text.h"

#define SHORTEST_SECRET 6 /* of a header; stars for less would spoil the rest of a reply */

/* Until they are redacted, there is room for a token that begins in the part that is kept. */
struct received {
	size_t size;
	char bytes[sizeof(((struct http_reply *)0)->body) + TOKEN_SIZE];
};

/* A post on its way. */
struct transfer {
	const struct http_route *route;
	const struct http_credentials *credentials;
	CURL *handle;
	struct curl_slist *headers;
	CURLcode result;
	struct received received;
	char cause[CURL_ERROR_SIZE];
};

static size_t on_body(char *data, UNUSED size_t one, size_t size, void *context)
{
	struct received *body = context;
	size_t kept = MIN(size, sizeof(body->bytes) - 1 - body->size);

	memcpy(body->bytes + body->size, data, kept);
	body->size += kept;
	return size;
}

/* These return true if any option was not taken. */
#define SET(option, value) (curl_easy_setopt(handle, CURLOPT_##option, value) != CURLE_OK)
#define SET_PEM(option, pem) \
	SET(option, (&(struct curl_blob){ (pem).data, (pem).size, CURL_BLOB_COPY }))

static bool set_route(CURL *handle, const struct http_route *route)
{
	/* An empty proxy overrules the environment's. */
	return SET(URL, route->url) || SET(PROTOCOLS_STR, "http,https") ||
	       SET(PROXY, route->proxy ?: "") || SET(NOPROXY, "") || SET(NOSIGNAL, 1L) ||
	       SET(TIMEOUT_MS, (long)MAX(route->timeout / MILLISECOND, 1));
}

static bool set_credentials(CURL *handle, const struct http_route *route,
			    const struct http_credentials *credentials)
{
	const struct buffer *pem = credentials->pem;

	if (route->files[CREDENTIAL_AUTHORITIES] &&
	    (SET_PEM(CAINFO_BLOB, pem[CREDENTIAL_AUTHORITIES]) || SET(CAINFO, NULL) ||
	     SET(CAPATH, NULL)))
		return true;
	if (route->files[CREDENTIAL_CERTIFICATE] &&
	    SET_PEM(SSLCERT_BLOB, pem[CREDENTIAL_CERTIFICATE]))
		return true;
	if (route->files[CREDENTIAL_KEY] && SET_PEM(SSLKEY_BLOB, pem[CREDENTIAL_KEY]))
		return true;
	if (route->user)
		return SET(USERNAME, route->user) || SET(PASSWORD, credentials->token.text);
	return route->files[CREDENTIAL_TOKEN] &&
	       (SET(HTTPAUTH, CURLAUTH_BEARER) || SET(XOAUTH2_BEARER, credentials->token.text));
}

static bool set_request(CURL *handle, const struct buffer *body, struct transfer *transfer)
{
	return SET(USERAGENT, "pilotlight/" VERSION) || SET(HTTPHEADER, transfer->headers) ||
	       SET(POSTFIELDSIZE_LARGE, (curl_off_t)body->size) ||
	       SET(POSTFIELDS, body->data ?: (uint8_t *)"") || SET(WRITEFUNCTION, on_body) ||
	       SET(WRITEDATA, &transfer->received) || SET(ERRORBUFFER, transfer->cause);
}

/* Without TLS there is no way to agree on HTTP/2, and a proxy must be a tunnel. */
static bool set_http2(CURL *handle)
{
	/* libcurl 7.88 fails every request but the first on a connection that it began so. */
	long is_single_use = curl_version_info(CURLVERSION_NOW)->version_num < 0x080000;

	return SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE) ||
	       SET(HTTPPROXYTUNNEL, 1L) || SET(FRESH_CONNECT, is_single_use) ||
	       SET(FORBID_REUSE, is_single_use);
}

static struct curl_slist *list_headers(const char *const *headers, const struct http_route *route)
{
	/* Otherwise a large body waits for "100 Continue", which many servers never send. */
	struct curl_slist *list = curl_slist_append(NULL, "Expect:");

	for (; list && *headers; headers++)
		if (!curl_slist_append(list, *headers))
			curl_slist_free_all(TAKE(list));
	for (const char *const *pair = route->headers; list && pair[0] && pair[1]; pair += 2) {
		CLEANUP(freep) char *line = NULL;

		if (asprintf(&line, "%s: %s", pair[0], pair[1]) < 0 ||
		    !curl_slist_append(list, line))
			curl_slist_free_all(TAKE(list));
	}
	return list;
}

static void hide(const char *secret, char *text, size_t size)
{
	size_t length = strlen(secret);

	for (char *at = text; length && (at = memmem(at, text + size - at, secret, length));
	     at += length)
		memset(at, '*', length);
}

void http_hide_secrets(const struct http_route *route, const struct http_credentials *credentials,
		       char *text, size_t size)
{
	static const char basic[] = "Basic ";
	char *end = text + size;

	hide(credentials->token.text, text, size);
	for (char *at = text; route->user && (at = memmem(at, end - at, basic, strlen(basic)));)
		for (at += strlen(basic);
		     at < end && (isalnum((uint8_t)*at) || (*at && strchr("+/=", *at))); at++)
			*at = '*';
	for (const char *const *pair = route->headers; pair[0] && pair[1]; pair += 2) {
		const char *space = strrchr(pair[1], ' '); /* as after "Bearer" */
		const char *secret = space ? space + 1 : pair[1];

		if (strlen(secret) >= SHORTEST_SECRET)
			hide(secret, text, size);
	}
}

/* Keeps the beginning of what the server said. */
static size_t keep(char *to, size_t room, struct received *from, const struct transfer *transfer)
{
	size_t size = MIN(from->size, room - 1);

	http_hide_secrets(transfer->route, transfer->credentials, from->bytes, from->size);
	memcpy(to, from->bytes, size);
	to[size] = '\0';
	return size;
}

static const char *header_of(CURL *handle, const char *name)
{
	struct curl_header *header;
	CURLHcode code =
		curl_easy_header(handle, name, 0, CURLH_HEADER | CURLH_TRAILER, -1, &header);

	return code == CURLHE_OK ? header->value : "";
}

#define COPY_HEADER(to, name) snprintf(to, sizeof(to), "%s", header_of(handle, name))

static void read_reply(struct transfer *transfer, struct http_reply *reply)
{
	CURL *handle = transfer->handle;
	struct received message = { 0 };
	curl_off_t seconds = 0;

	curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply->status);
	curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
	reply->retry_after = (uint64_t)CLAMP(seconds, 0, INT32_MAX) * SECOND;
	reply->size = keep(reply->body, sizeof(reply->body), &transfer->received, transfer);
	COPY_HEADER(reply->content_type, "content-type");
	COPY_HEADER(reply->grpc_status, "grpc-status");
	COPY_HEADER(reply->grpc_details, "grpc-status-details-bin");
	COPY_HEADER(message.bytes, "grpc-message");
	message.size = strlen(message.bytes);
	keep(reply->grpc_message, sizeof(reply->grpc_message), &message, transfer);
}

static const char *failure_of(const struct transfer *transfer)
{
	const struct http_route *route = transfer->route;

	/* libcurl 7.88 loses a reply that comes before the whole request has gone. */
	if (transfer->result == CURLE_HTTP2_STREAM)
		return "the server broke off the request, as one does that has no service for "
		       "profiles, or a low limit on size";
	/* libcurl quotes a malformed proxy, whose URL may hold a password. */
	if (!*transfer->cause || (route->proxy && strstr(transfer->cause, route->proxy)))
		return curl_easy_strerror(transfer->result);
	return transfer->cause;
}

/* It keeps the connections. NULL if memory runs out. */
static CURLM *get_pool(void)
{
	static CURLM *pool;

	if (!pool && (pool = curl_multi_init()))
		curl_multi_setopt(pool, CURLMOPT_MAXCONNECTS, (long)UPLOAD_MAX_AT_ONCE);
	return pool;
}

static void perform(CURLM *pool, struct transfer *transfers, size_t count)
{
	int running, left;

	while (curl_multi_perform(pool, &running) == CURLM_OK && running &&
	       curl_multi_poll(pool, NULL, 0, INT32_MAX, NULL) == CURLM_OK)
		continue;
	for (CURLMsg *end; (end = curl_multi_info_read(pool, &left));)
		for (size_t i = 0; i < count; i++)
			if (transfers[i].handle == end->easy_handle)
				transfers[i].result = end->data.result;
}

int http_post_all(const struct http_route *route, const struct http_credentials *credentials,
		  struct http_post *posts, size_t count)
{
	CLEANUP(freep) struct transfer *transfers = calloc(count, sizeof(*transfers));
	CURLM *pool = get_pool();

	if (!transfers || !pool)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		CURL *handle = transfers[i].handle = curl_easy_init();

		transfers[i].route = route;
		transfers[i].credentials = credentials;
		transfers[i].headers = list_headers(posts[i].headers, route);
		transfers[i].result = CURLE_FAILED_INIT;
		if (handle && transfers[i].headers && !set_route(handle, route) &&
		    !set_credentials(handle, route, credentials) &&
		    !(posts[i].needs_http2 && set_http2(handle)) &&
		    !set_request(handle, posts[i].body, &transfers[i]))
			curl_multi_add_handle(pool, handle);
	}
	perform(pool, transfers, count);
	for (size_t i = 0; i < count; i++) {
		struct http_reply *reply = &posts[i].reply;

		*reply = (struct http_reply){ 0 };
		if (transfers[i].result == CURLE_OK)
			read_reply(&transfers[i], reply);
		else
			snprintf(reply->body, sizeof(reply->body), "%s", failure_of(&transfers[i]));
		curl_multi_remove_handle(pool, transfers[i].handle);
		curl_easy_cleanup(transfers[i].handle);
		curl_slist_free_all(transfers[i].headers);
	}
	return 0;
}
