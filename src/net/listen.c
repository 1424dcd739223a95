#include "net/listen.h"

#include <poll.h>

#include "base/parse.h"
#include "base/text.h"
#include "base/token.h"
#include "net/http_server.h"
#include "net/link.h"

#define DEFAULT_SECONDS 30

struct site {
	struct http_request *waiting[MAX_CAPTURES]; /* for the capture of that number */
	int link_error;
};

static void refuse(struct http_request *request, int error)
{
	static const struct {
		int error;
		unsigned status;
		const char *line;
	} refusals[] = {
		{ -ERANGE, 400, "seconds must be a whole number from 1 to 300" },
		{ -EACCES, 401, "give the token, as a bearer token or as the password" },
		{ -EPERM, 403, "profiles are served only with --listen-token-file" },
		{ -EBUSY, 429, "too many profiles are being taken; try again later" },
		{ -ENOKEY, 503, "the daemon cannot read its token" },
		{ -ECANCELED, 503, "the daemon is stopping" },
		{ -EPIPE, 503, "the daemon is stopping" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		if (refusals[i].error == error) {
			http_respond_text(request, refusals[i].status, refusals[i].line);
			return;
		}
	http_respond_text(request, 503, strerror(-error));
}

static void end_capture(struct site *site, struct message *news)
{
	struct reader body = reader_of(news->body.data, news->body.size);
	struct capture_end end;

	reader_copy(&body, &end, sizeof(end));

	struct http_request *request = TAKE(site->waiting[end.number % MAX_CAPTURES]);

	if (request && news->fd >= 0)
		http_respond_file(request, take_fd(&news->fd));
	else if (request)
		refuse(request, end.error ?: -EMFILE);
}

/* Takes one message. Returns true if it was a reply; news of a capture is dealt with here. */
static bool hear(struct site *site, struct message *message)
{
	message_release(message);
	site->link_error = link_receive(message);
	if (site->link_error || message->code != NET_CAPTURED)
		return true;
	end_capture(site, message);
	return false;
}

/* Waits for the daemon. With one question at a time, no flood can queue up work for it. */
static int ask(struct site *site, enum net_message question, const struct buffer *body,
	       struct message *reply)
{
	if (body->failed)
		return -ENOMEM;
	site->link_error = site->link_error ?: link_send(question, body->data, body->size);
	while (!site->link_error && !hear(site, reply))
		continue;
	return site->link_error ?: reply->code;
}

static int serve_text(struct site *site, struct http_request *request, enum net_message question)
{
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;
	int r = ask(site, question, &(struct buffer){ 0 }, &reply);

	if (r == 0 && question == NET_HEALTH)
		http_respond_text(request, 200, "ok");
	else if (r == 0)
		http_respond(request, 200, "text/plain; version=0.0.4; charset=utf-8",
			     reply.body.data, reply.body.size);
	return r;
}

static int serve_profile(struct site *site, struct http_request *request)
{
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;
	CLEANUP(buffer_release) struct buffer question = { 0 };
	const char *text = http_parameter(request, "seconds"), *secret = http_secret(request);
	uint64_t seconds = DEFAULT_SECONDS;

	if (text && parse_unsigned(text, &seconds) < 0)
		seconds = 0;
	buffer_append(&question, &seconds, sizeof(seconds));
	if (secret)
		buffer_append_string(&question, strlen(secret) < TOKEN_SIZE ? secret : "");

	int r = ask(site, NET_CAPTURE, &question, &reply);
	struct reader number = reader_of(reply.body.data, reply.body.size);

	if (r == 0)
		site->waiting[reader_u32(&number) % MAX_CAPTURES] = request;
	return r;
}

static void serve(void *site, struct http_request *request, const char *path)
{
	int r = 0;

	if (text_equal(path, "/healthz"))
		r = serve_text(site, request, NET_HEALTH);
	else if (text_equal(path, "/metrics"))
		r = serve_text(site, request, NET_METRICS);
	else if (text_equal(path, "/debug/pprof/profile"))
		r = serve_profile(site, request);
	else
		http_respond_text(request, 404,
				  "the pages are /healthz, /metrics and /debug/pprof/profile");
	if (r < 0)
		refuse(request, r);
}

int listen_serve(int socket)
{
	CLEANUP(message_release) struct message news = EMPTY_MESSAGE;
	struct site site = { 0 };
	struct http_server *server;
	int r = http_server_new(socket, serve, &site, &server);

	if (r < 0)
		return r;
	while (r == 0 && !site.link_error) {
		r = http_server_run(server, LINK_SOCKET);
		while (!site.link_error && poll(&(struct pollfd){ LINK_SOCKET, POLLIN }, 1, 0) > 0)
			hear(&site, &news);
	}
	http_server_flush(server);
	return r ?: site.link_error;
}
