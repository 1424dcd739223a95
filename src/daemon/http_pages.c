#include "daemon/http_pages.h"

#include "base/chores.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/timer.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "net/http_server.h"
#include "base/token.h"

#define DEFAULT_SECONDS 30
#define MAX_SECONDS 300
#define MAX_CAPTURES 4
#define CAPTURE_PATIENCE (2 * SECOND)

/* A profile of the coming seconds. It is a snapshot, so the windows are undisturbed. */
struct capture {
	struct http_pages *pages;
	struct http_request *request; /* NULL while this one is free */
	uint64_t start;
	struct timer timer;

	struct chore compression;
	struct buffer plain;
	struct buffer compressed;
	int result;
};

struct http_pages {
	subject_getter *get_subject;
	const void *context;
	struct session *session;
	char *token_file;
	struct http_server *server;
	struct chores *chores;
	struct capture captures[MAX_CAPTURES];
};

DEFINE_CLEANUP(struct http_pages *, http_pages_free)

static void keep_what_captures_need(struct http_pages *pages)
{
	uint64_t earliest = NEVER;

	for (size_t i = 0; i < MAX_CAPTURES; i++)
		if (pages->captures[i].request)
			earliest = MIN(earliest, pages->captures[i].start);
	session_keep_since(pages->session, earliest);
}

static void end_capture(struct capture *capture, int result)
{
	struct http_request *request = TAKE(capture->request);

	if (result == 0)
		http_respond(request, 200, "application/octet-stream", capture->compressed.data,
			     capture->compressed.size);
	else
		http_respond_text(request, 503,
				  result == -ECANCELED ? "the daemon is stopping"
						       : strerror(-result));
	buffer_release(&capture->plain);
	buffer_release(&capture->compressed);
	keep_what_captures_need(capture->pages);
}

static void compress(struct chore *chore)
{
	struct capture *capture = CONTAINER_OF(chore, struct capture, compression);

	capture->result =
		gzip_append(capture->plain.data, capture->plain.size, &capture->compressed);
}

static void on_compressed(struct chore *chore)
{
	struct capture *capture = CONTAINER_OF(chore, struct capture, compression);

	end_capture(capture, capture->result);
}

static void on_collected(void *context, const struct profile *profile)
{
	struct capture *capture = context;

	if (!profile || pprof_encode(profile, &capture->plain) < 0) {
		end_capture(capture, -ENOMEM);
		return;
	}
	capture->compression = (struct chore){ .work = compress, .done = on_compressed };
	chores_add(capture->pages->chores, &capture->compression);
}

static void on_time_up(void *context)
{
	struct capture *capture = context;
	struct collection_request request = { .span = clock_now() - capture->start,
					      .patience = CAPTURE_PATIENCE,
					      .done = on_collected,
					      .context = capture };
	int r = session_collect(capture->pages->session, &request);

	if (r < 0)
		end_capture(capture, r);
}

static void start_capture(struct http_pages *pages, struct http_request *request, uint64_t duration)
{
	for (struct capture *capture = pages->captures; capture < pages->captures + MAX_CAPTURES;
	     capture++) {
		if (capture->request)
			continue;
		capture->request = request;
		capture->start = session_mark(pages->session);
		keep_what_captures_need(pages);
		timer_set(&capture->timer, capture->start + duration);
		return;
	}
	http_respond_text(request, 429, "too many profiles are being taken; try again later");
}

/* Responds unless it returns true. */
static bool admit(const struct http_pages *pages, struct http_request *request)
{
	CLEANUP(token_wipe) struct token token;
	const char *secret = http_secret(request);

	if (!pages->token_file) {
		http_respond_text(request, 403,
				  "profiles are served only with --listen-token-file");
		return false;
	}

	const char *fault = secret ? token_read(pages->token_file, &token) : NULL;

	if (fault) {
		(void)log_error(0, "cannot use %s: %s", pages->token_file, fault);
		http_respond_text(request, 503, "the daemon cannot read its token");
		return false;
	}
	if (secret && token_matches(&token, secret))
		return true;
	http_respond_text(request, 401, "give the token, as a bearer token or as the password");
	return false;
}

static void serve_profile(struct http_pages *pages, struct http_request *request)
{
	const char *text = http_parameter(request, "seconds");
	uint64_t seconds = DEFAULT_SECONDS;

	if (!admit(pages, request))
		return;
	if ((text && parse_unsigned(text, &seconds) < 0) || !seconds || seconds > MAX_SECONDS)
		http_respond_text(request, 400, "seconds must be a whole number from 1 to 300");
	else
		start_capture(pages, request, seconds * SECOND);
}

static void serve_metrics(const struct http_pages *pages, struct http_request *request)
{
	CLEANUP(freep) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (out)
		metrics_write_text(pages->get_subject(pages->context), out);
	if (!out || fclose(out) != 0)
		http_respond_text(request, 503, strerror(ENOMEM));
	else
		http_respond(request, 200, "text/plain; version=0.0.4; charset=utf-8", text, size);
}

static void serve(void *context, struct http_request *request, const char *path)
{
	if (text_equal(path, "/healthz")) /* the loop that answers is the one that drains samples */
		http_respond_text(request, 200, "ok");
	else if (text_equal(path, "/metrics"))
		serve_metrics(context, request);
	else if (text_equal(path, "/debug/pprof/profile"))
		serve_profile(context, request);
	else
		http_respond_text(request, 404,
				  "the pages are /healthz, /metrics and /debug/pprof/profile");
}

static int prepare_captures(struct http_pages *pages, sd_event *loop, const char *token_file)
{
	int r = (pages->token_file = strdup(token_file)) ? chores_new(loop, &pages->chores)
							 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < MAX_CAPTURES; i++) {
		pages->captures[i].pages = pages;
		r = timer_init(&pages->captures[i].timer, loop, on_time_up, &pages->captures[i]);
	}
	return r;
}

int http_pages_new(sd_event *loop, const struct listen_options *options,
		   subject_getter *get_subject, const void *context, struct http_pages **ret)
{
	CLEANUP(http_pages_freep) struct http_pages *pages = calloc(1, sizeof(*pages));
	int r = pages ? 0 : -ENOMEM;

	if (r == 0 && options->token_file)
		r = prepare_captures(pages, loop, options->token_file);
	if (r < 0)
		return log_error(r, "cannot serve HTTP: %m");
	pages->get_subject = get_subject;
	pages->context = context;
	pages->session = get_subject(context).session;
	r = http_server_new(loop, options->address, serve, pages, &pages->server);
	if (r == 0)
		*ret = TAKE(pages);
	return r;
}

void http_pages_free(struct http_pages *pages)
{
	if (!pages)
		return;
	chores_free(pages->chores);
	for (size_t i = 0; i < MAX_CAPTURES; i++) {
		if (pages->captures[i].request)
			end_capture(&pages->captures[i], -ECANCELED);
		timer_release(&pages->captures[i].timer);
	}
	http_server_free(pages->server);
	free(pages->token_file);
	free(pages);
}
