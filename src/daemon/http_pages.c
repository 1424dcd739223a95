#include "daemon/http_pages.h"

#include <sys/mman.h>

#include "base/chores.h"
#include "base/file.h"
#include "base/log.h"
#include "base/timer.h"
#include "base/token.h"
#include "daemon/listener.h"
#include "format/gzip.h"
#include "format/pprof.h"

#define MAX_SECONDS 300
#define CAPTURE_PATIENCE (2 * SECOND)

/* A profile of the coming seconds. It is a snapshot, so the windows are undisturbed. */
struct capture {
	struct http_pages *pages;
	bool is_taken;
	uint64_t start;
	struct timer timer;

	struct chore compression;
	struct buffer plain;
	int file; /* or a negative errno */
};

struct http_pages {
	subject_getter *get_subject;
	const void *context;
	struct session *session;
	char *token_file;
	struct listener *listener;
	struct chores *chores;
	struct capture captures[MAX_CAPTURES];
};

DEFINE_CLEANUP(struct http_pages *, http_pages_free)

static void keep_what_captures_need(struct http_pages *pages)
{
	uint64_t earliest = NEVER;

	for (size_t i = 0; i < MAX_CAPTURES; i++)
		if (pages->captures[i].is_taken)
			earliest = MIN(earliest, pages->captures[i].start);
	session_keep_since(pages->session, earliest);
}

/* Takes over `file`, which may be a negative errno instead. */
static void end_capture(struct capture *capture, int file)
{
	CLEANUP(message_release)
	struct message news = { .code = NET_CAPTURED, .fd = MAX(file, -1) };
	struct capture_end end = { capture - capture->pages->captures, MIN(file, 0) };

	buffer_append(&news.body, &end, sizeof(end));
	listener_tell(capture->pages->listener, &news);
	capture->is_taken = false;
	buffer_release(&capture->plain);
	keep_what_captures_need(capture->pages);
}

static void compress(struct chore *chore)
{
	struct capture *capture = CONTAINER_OF(chore, struct capture, compression);
	CLEANUP(buffer_release) struct buffer compressed = { 0 };
	CLEANUP(closep) int file = memfd_create("profile", MFD_CLOEXEC);
	int r = file < 0 ? last_error()
			 : gzip_append(capture->plain.data, capture->plain.size, &compressed);

	r = r ?: file_write_all(file, compressed.data, compressed.size);
	capture->file = r ?: take_fd(&file);
}

static void on_compressed(struct chore *chore)
{
	struct capture *capture = CONTAINER_OF(chore, struct capture, compression);

	end_capture(capture, capture->file);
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

static int admit(const struct http_pages *pages, const char *secret)
{
	CLEANUP(token_wipe) struct token token;

	if (!pages->token_file)
		return -EPERM;
	if (!secret)
		return -EACCES;

	const char *fault = token_load(pages->token_file, &token);

	if (fault)
		return log_error(-ENOKEY, "cannot use %s: %s", pages->token_file, fault);
	return token_matches(&token, secret) ? 0 : -EACCES;
}

static int start_capture(struct http_pages *pages, struct reader question, struct buffer *reply)
{
	uint64_t seconds = reader_u64(&question);
	int r = admit(pages, reader_left(&question) ? reader_string(&question) : NULL);

	if (r < 0 || !seconds || seconds > MAX_SECONDS)
		return r ?: -ERANGE;
	for (uint32_t number = 0; number < MAX_CAPTURES; number++) {
		struct capture *capture = &pages->captures[number];

		if (capture->is_taken)
			continue;
		capture->is_taken = true;
		capture->start = session_mark(pages->session);
		keep_what_captures_need(pages);
		timer_set(&capture->timer, capture->start + seconds * SECOND);
		buffer_append(reply, &number, sizeof(number));
		return 0;
	}
	return -EBUSY;
}

static int write_metrics(const struct http_pages *pages, struct buffer *reply)
{
	CLEANUP(freep) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (out)
		metrics_write_text(pages->get_subject(pages->context), out);
	if (!out || fclose(out) != 0)
		return -ENOMEM;
	buffer_append(reply, text, size);
	return 0;
}

static int answer(void *pages, const struct message *question, struct buffer *reply)
{
	switch (question->code) {
	case NET_HEALTH: /* the loop that answers is the one that drains samples */
		return 0;
	case NET_METRICS:
		return write_metrics(pages, reply);
	case NET_CAPTURE:
		return start_capture(pages, reader_of(question->body.data, question->body.size),
				     reply);
	default:
		return -EOPNOTSUPP;
	}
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
	r = listener_new(loop, options->address, answer, pages, &pages->listener);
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
		if (pages->captures[i].is_taken)
			end_capture(&pages->captures[i], -ECANCELED);
		timer_release(&pages->captures[i].timer);
	}
	listener_free(pages->listener);
	free(pages->token_file);
	free(pages);
}
