#include "net/http_client.h"

#include <ctype.h>
#include <curl/curl.h>

#include "base/text.h"

/* Until they are redacted, there is room for a token that begins in the part that is kept. */
struct received {
	size_t size;
	char bytes[sizeof(((struct http_reply *)0)->body) + TOKEN_SIZE];
};

/* A post on its way. */
struct transfer {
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

static struct curl_slist *list_headers(const char *const *headers)
{
	/* Otherwise a large body waits for "100 Continue", which many servers never send. */
	struct curl_slist *list = curl_slist_append(NULL, "Expect:");

	for (; list && *headers; headers++)
		if (!curl_slist_append(list, *headers))
			curl_slist_free_all(TAKE(list));
	return list;
}

/* Keeps the beginning of what the server said, with stars for the token and for its base64. */
static size_t keep(char *to, size_t room, struct received *from, const struct token *token)
{
	static const char basic[] = "Basic ";
	size_t length = strlen(token->text);
	char *end = from->bytes + from->size;

	*end = '\0';
	for (char *at = from->bytes; length && (at = memmem(at, end - at, token->text, length));
	     at += length)
		memset(at, '*', length);
	for (char *at = from->bytes; length && (at = memmem(at, end - at, basic, strlen(basic)));)
		for (at += strlen(basic); isalnum((uint8_t)*at) || (*at && strchr("+/=", *at));
		     at++)
			*at = '*';

	size_t size = MIN(from->size, room - 1);

	memcpy(to, from->bytes, size);
	to[size] = '\0';
	return size;
}

static void keep_header(CURL *handle, char *to, size_t room, const char *name,
			const struct token *token)
{
	struct received value = { 0 };
	struct curl_header *header;

	if (curl_easy_header(handle, name, 0, CURLH_HEADER | CURLH_TRAILER, -1, &header) ==
	    CURLHE_OK)
		on_body(header->value, 1, strlen(header->value), &value);
	keep(to, room, &value, token);
}

static void read_reply(struct transfer *transfer, const struct token *token,
		       struct http_reply *reply)
{
	static const struct token none;
	CURL *handle = transfer->handle;
	curl_off_t seconds = 0;

	curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply->status);
	curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
	reply->retry_after = (uint64_t)CLAMP(seconds, 0, INT32_MAX) * SECOND;
	reply->size = keep(reply->body, sizeof(reply->body), &transfer->received, token);
	keep_header(handle, reply->content_type, sizeof(reply->content_type), "content-type",
		    &none);
	keep_header(handle, reply->grpc_status, sizeof(reply->grpc_status), "grpc-status", &none);
	keep_header(handle, reply->grpc_message, sizeof(reply->grpc_message), "grpc-message",
		    token);
}

static const char *failure_of(const struct transfer *transfer, const struct http_route *route)
{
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

		transfers[i].headers = list_headers(posts[i].headers);
		transfers[i].result = CURLE_FAILED_INIT;
		if (handle && transfers[i].headers && !set_route(handle, route) &&
		    !set_credentials(handle, route, credentials) &&
		    !set_request(handle, posts[i].body, &transfers[i]))
			curl_multi_add_handle(pool, handle);
	}
	perform(pool, transfers, count);
	for (size_t i = 0; i < count; i++) {
		struct http_reply *reply = &posts[i].reply;

		*reply = (struct http_reply){ 0 };
		if (transfers[i].result == CURLE_OK)
			read_reply(&transfers[i], &credentials->token, reply);
		else
			snprintf(reply->body, sizeof(reply->body), "%s",
				 failure_of(&transfers[i], route));
		curl_multi_remove_handle(pool, transfers[i].handle);
		curl_easy_cleanup(transfers[i].handle);
		curl_slist_free_all(transfers[i].headers);
	}
	return 0;
}
