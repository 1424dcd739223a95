#include "net/http_client.h"

#include <ctype.h>
#include <curl/curl.h>

#include "base/clock.h"
#include "base/text.h"
#include "net/library.h"
#include "base/token.h"

/* clang-format off */
#define FUNCTIONS(each) \
	each(curl_, easy_init) each(curl_, easy_reset) each(curl_, easy_setopt) \
	each(curl_, easy_perform) each(curl_, easy_getinfo) each(curl_, easy_header) \
	each(curl_, easy_strerror) each(curl_, slist_append) each(curl_, slist_free_all)
/* clang-format on */
#define SYMBOL(prefix, name) { #prefix #name, &curl.name },

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} curl;

static CURL *handle;

/* Until they are redacted, there is room for a token that begins in the part that is kept. */
struct received {
	size_t size;
	char bytes[sizeof(((struct http_reply *)0)->body) + TOKEN_SIZE];
};

static const char *load(void)
{
	static const struct library_symbol symbols[] = { FUNCTIONS(SYMBOL){ 0 } };
	const char *fault = handle ? NULL : library_load("libcurl.so.4", symbols);

	if (!fault && !handle && !(handle = curl.easy_init()))
		return "it cannot be started";
	return fault;
}

static size_t on_body(char *data, UNUSED size_t one, size_t size, void *context)
{
	struct received *body = context;
	size_t kept = MIN(size, sizeof(body->bytes) - 1 - body->size);

	memcpy(body->bytes + body->size, data, kept);
	body->size += kept;
	return size;
}

/* These return true if any option was not taken. */
#define SET(option, value) (curl.easy_setopt(handle, CURLOPT_##option, value) != CURLE_OK)

static bool set_route(const struct http_route *route, const struct token *token)
{
	/* An empty proxy overrules the environment's. */
	if (SET(URL, route->url) || SET(PROTOCOLS_STR, "http,https") ||
	    SET(PROXY, route->proxy ?: "") || SET(NOPROXY, "") ||
	    SET(TIMEOUT_MS, (long)MAX(route->timeout / MILLISECOND, 1)) ||
	    SET(SSLCERT, route->certificate_file) || SET(SSLKEY, route->key_file))
		return true;
	if (route->ca_file && (SET(CAINFO, route->ca_file) || SET(CAPATH, NULL)))
		return true;
	if (route->user)
		return SET(USERNAME, route->user) || SET(PASSWORD, token->text);
	return route->token_file &&
	       (SET(HTTPAUTH, CURLAUTH_BEARER) || SET(XOAUTH2_BEARER, token->text));
}

static bool set_request(struct curl_slist *headers, const struct buffer *body,
			struct received *received)
{
	return SET(USERAGENT, "pilotlight/" VERSION) || SET(HTTPHEADER, headers) ||
	       SET(POSTFIELDSIZE_LARGE, (curl_off_t)body->size) ||
	       SET(POSTFIELDS, body->data ?: (uint8_t *)"") || SET(WRITEFUNCTION, on_body) ||
	       SET(WRITEDATA, received);
}

static struct curl_slist *list_headers(const char *const *headers)
{
	/* Otherwise a large body waits for "100 Continue", which many servers never send. */
	struct curl_slist *list = curl.slist_append(NULL, "Expect:");

	for (; list && *headers; headers++)
		if (!curl.slist_append(list, *headers))
			curl.slist_free_all(TAKE(list));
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

static void keep_header(char *to, size_t room, const char *name, const struct token *token)
{
	struct received value = { 0 };
	struct curl_header *header;

	if (curl.easy_header(handle, name, 0, CURLH_HEADER | CURLH_TRAILER, -1, &header) ==
	    CURLHE_OK)
		on_body(header->value, 1, strlen(header->value), &value);
	keep(to, room, &value, token);
}

static void read_reply(struct received *body, const struct token *token, struct http_reply *reply)
{
	curl_off_t seconds = 0;

	curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply->status);
	curl.easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
	reply->retry_after = (uint64_t)CLAMP(seconds, 0, INT32_MAX) * SECOND;
	reply->size = keep(reply->body, sizeof(reply->body), body, token);
	keep_header(reply->grpc_status, sizeof(reply->grpc_status), "grpc-status",
		    &(struct token){ 0 });
	keep_header(reply->grpc_message, sizeof(reply->grpc_message), "grpc-message", token);
}

static void perform(const struct http_route *route, const struct token *token,
		    const char *const *headers, const struct buffer *body, struct http_reply *reply)
{
	struct curl_slist *list = list_headers(headers);
	struct received received = { 0 };
	char cause[CURL_ERROR_SIZE] = "";
	CURLcode code = CURLE_FAILED_INIT;

	if (list && !SET(ERRORBUFFER, cause) && !set_route(route, token) &&
	    !set_request(list, body, &received))
		code = curl.easy_perform(handle);
	if (code == CURLE_OK)
		read_reply(&received, token, reply);
	else /* it quotes a malformed proxy, whose URL may hold a password */
		snprintf(reply->body, sizeof(reply->body), "%s",
			 *cause && !(route->proxy && strstr(cause, route->proxy))
				 ? cause
				 : curl.easy_strerror(code));
	curl.easy_reset(handle); /* which keeps the connection */
	curl.slist_free_all(list);
}

void http_post(const struct http_route *route, const char *const *headers,
	       const struct buffer *body, struct http_reply *ret)
{
	CLEANUP(token_wipe) struct token token = { 0 };
	const char *fault = load();

	*ret = (struct http_reply){ 0 };
	if (fault)
		snprintf(ret->body, sizeof(ret->body), "libcurl is needed; install libcurl4 (%s)",
			 fault);
	else if (route->token_file && (fault = token_read(route->token_file, &token)))
		snprintf(ret->body, sizeof(ret->body), "cannot use %s: %s", route->token_file,
			 fault);
	else
		perform(route, &token, headers, body, ret);
}

int http_url_host(const char *url, const char **ret_start)
{
	*ret_start = strstr(url, "://") + strlen("://");
	return (int)strcspn(*ret_start, "/?#");
}

const char *http_check_url(const char *url)
{
	const char *host;

	if (strncasecmp(url, "http://", strlen("http://")) != 0 &&
	    strncasecmp(url, "https://", strlen("https://")) != 0)
		return "must begin with http:// or https://";
	for (const char *at = url; *at; at++)
		if (*at == ' ' || iscntrl((uint8_t)*at))
			return "must not hold spaces";

	int length = http_url_host(url, &host);

	if (memchr(host, '@', length))
		return "must not hold a user or a password, which others could read there";
	return length && *host != ':' ? NULL : "must name a host";
}

char *http_url_with(const char *url, const char *path)
{
	size_t end = strcspn(url, "?#"), length = end;
	char *joined;

	while (*path && url[length - 1] == '/')
		length--;
	if (length >= strlen(path) && strncmp(url + length - strlen(path), path, strlen(path)) == 0)
		path = "";
	return asprintf(&joined, "%.*s%s%s", (int)length, url, path, url + end) < 0 ? NULL : joined;
}
