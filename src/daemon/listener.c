#include "daemon/listener.h"

#include <netdb.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/timer.h"
#include "daemon/net_process.h"

#define BACKLOG 128
#define REST MILLISECOND /* after each question, which bounds what a flood costs us */
#define RESTART_INTERVAL SECOND
#define END_PATIENCE SECOND

struct listener {
	sd_event *loop;
	int socket;
	listener_handler *handler;
	void *context;

	struct spawned process;
	uint64_t started;
	sd_event_source *source;
	struct message question; /* as far as it has come */
	struct timer timer;	 /* ends a rest, or starts a process */
};

DEFINE_CLEANUP(struct listener *, listener_free)
DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

int listener_parse_address(const char *text, struct sockaddr_storage *ret)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
	CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
	const char *colon = strrchr(text, ':');
	char host[NI_MAXHOST];
	uint64_t port;

	if (!colon || parse_unsigned(colon + 1, &port) < 0 || port > UINT16_MAX)
		return -EINVAL;

	bool in_brackets = *text == '[' && colon[-1] == ']';

	snprintf(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * in_brackets,
		 text + in_brackets);
	if (in_brackets != (strchr(host, ':') != NULL))
		return -EINVAL;

	const char *number = text_equal(host, "localhost") ? "127.0.0.1" : *host ? host : "0.0.0.0";

	if (getaddrinfo(number, colon + 1, &hints, &found) != 0)
		return -EINVAL;
	*ret = (struct sockaddr_storage){ 0 };
	memcpy(ret, found->ai_addr, found->ai_addrlen);
	return 0;
}

static int open_socket(const char *text)
{
	struct sockaddr_storage address;

	if (listener_parse_address(text, &address) < 0)
		return -EINVAL;

	CLEANUP(closep)
	int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, BACKLOG) < 0)
		return last_error();
	return take_fd(&fd);
}

/* The port may be one that the kernel chose. */
static void log_address(int fd, const char *text)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char port[NI_MAXSERV] = "?";

	if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
		getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof(port),
			    NI_NUMERICSERV);
	log_info("listening on %.*s:%s", (int)(strrchr(text, ':') - text), text, port);
}

static void replace_process(struct listener *listener, int error)
{
	log_warning(0, "cannot serve HTTP: %s; trying again", net_process_failure(error));
	listener->source = sd_event_source_disable_unref(listener->source);
	net_process_end(&listener->process, listener->loop);
	message_release(&listener->question);
	timer_set(&listener->timer, listener->started + RESTART_INTERVAL);
}

static int answer(struct listener *listener)
{
	CLEANUP(message_release) struct message question = listener->question;
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;

	listener->question = EMPTY_MESSAGE;
	if (question.code <= 0) /* its reply to our hello */
		return question.code;
	reply.code = listener->handler(listener->context, &question, &reply.body);
	if (reply.body.failed)
		reply.code = -ENOMEM;
	return message_send(listener->process.socket, &reply);
}

static int on_question(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		       void *context)
{
	struct listener *listener = context;
	int r = net_process_receive(&listener->process, &listener->question, 0);

	timer_set(&listener->timer, clock_now() + REST);
	if (r == -ETIMEDOUT) /* the rest is yet to come */
		return 0;
	r = r ?: answer(listener);
	if (r < 0)
		replace_process(listener, r);
	return 0;
}

static int start_process(struct listener *listener)
{
	listener->started = clock_now();

	int r = net_process_start("listen", listener->socket, &listener->process);

	if (r >= 0)
		r = sd_event_add_io(listener->loop, &listener->source, listener->process.socket,
				    EPOLLIN, on_question, listener);
	/* However many clients there are, the sampler comes first. */
	if (r >= 0)
		r = sd_event_source_set_priority(listener->source, SD_EVENT_PRIORITY_IDLE);
	return r < 0 ? r : sd_event_source_set_enabled(listener->source, SD_EVENT_ONESHOT);
}

static void on_timer(void *context)
{
	struct listener *listener = context;
	int r = listener->process.pid
			? sd_event_source_set_enabled(listener->source, SD_EVENT_ONESHOT)
			: start_process(listener);

	if (r < 0)
		replace_process(listener, r);
}

int listener_new(sd_event *loop, const char *address, listener_handler *handler, void *context,
		 struct listener **ret)
{
	CLEANUP(listener_freep) struct listener *listener = malloc(sizeof(*listener));

	if (!listener)
		return log_error(-ENOMEM, "cannot serve HTTP: %m");
	*listener = (struct listener){ loop, open_socket(address), handler, context,
				       .question = EMPTY_MESSAGE };
	if (listener->socket < 0)
		return log_error(listener->socket, "cannot listen on %s: %m; give another --listen",
				 address);

	int r = timer_init(&listener->timer, loop, on_timer, listener);

	if (r >= 0)
		r = start_process(listener);
	if (r >= 0)
		r = net_process_await_start(&listener->process);
	if (r < 0)
		return log_error(r, "cannot serve HTTP on %s: %s", address, net_process_failure(r));
	log_address(listener->socket, address);
	*ret = TAKE(listener);
	return 0;
}

/* It ends by itself when we say no more. */
static void await_end(struct listener *listener)
{
	uint64_t deadline = clock_now() + END_PATIENCE;

	shutdown(listener->process.socket, SHUT_WR);
	while (clock_now() < deadline &&
	       net_process_receive(&listener->process, &listener->question, deadline) == 0)
		message_release(&listener->question);
}

void listener_free(struct listener *listener)
{
	if (!listener)
		return;
	sd_event_source_disable_unref(listener->source);
	if (listener->process.pid)
		await_end(listener);
	net_process_end(&listener->process, NULL);
	message_release(&listener->question);
	timer_release(&listener->timer);
	closep(&listener->socket);
	free(listener);
}

void listener_tell(struct listener *listener, struct message *news)
{
	int r = listener->process.pid ? message_send(listener->process.socket, news) : 0;

	if (r < 0)
		replace_process(listener, r);
}
