#include "net/url.h"

#include <curl/curl.h>

#include "base/text.h"

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

static char *part_of(CURLU *url, CURLUPart which)
{
	char *part = NULL;

	curl_url_get(url, which, &part, 0);
	return part;
}

const char *url_check(const char *text, char host[static UPLOAD_HOST_SIZE])
{
	CLEANUP(curl_url_cleanupp) CURLU *url = curl_url();

	if (strncasecmp(text, "http://", strlen("http://")) != 0 &&
	    strncasecmp(text, "https://", strlen("https://")) != 0)
		return "it must begin with http:// or https://";
	if (strstr(text, "://")[strlen("://")] == '/') /* libcurl would take the path for one */
		return "it must name a host";

	CURLUcode code = curl_url_set(url, CURLUPART_URL, text, CURLU_DISALLOW_USER);

	if (code == CURLUE_USER_NOT_ALLOWED)
		return "it must not hold a user or a password, which others could read there";
	if (code != CURLUE_OK)
		return curl_url_strerror(code);

	CLEANUP(curl_freep) char *name = part_of(url, CURLUPART_HOST);
	CLEANUP(curl_freep) char *port = part_of(url, CURLUPART_PORT);

	snprintf(host, UPLOAD_HOST_SIZE, "%s%s%s", name ?: "", port ? ":" : "", port ?: "");
	return NULL;
}

static int add_path(CURLU *url, const char *path)
{
	CLEANUP(curl_freep) char *own = part_of(url, CURLUPART_PATH);
	CLEANUP(freep) char *joined = NULL;

	if (!own)
		return -ENOMEM;
	for (size_t length = strlen(own); length && own[length - 1] == '/';)
		own[--length] = '\0';
	if (asprintf(&joined, "%s%s", own, text_ends_with(own, path) ? "" : path) < 0)
		return -ENOMEM;
	return curl_url_set(url, CURLUPART_PATH, joined, 0) == CURLUE_OK ? 0 : -ENOMEM;
}

char *url_with_path(const char *text, const char *path)
{
	CLEANUP(curl_url_cleanupp) CURLU *url = curl_url();

	if (curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK ||
	    (*path && add_path(url, path) < 0))
		return NULL;

	CLEANUP(curl_freep) char *whole = part_of(url, CURLUPART_URL);

	return whole ? strdup(whole) : NULL;
}
