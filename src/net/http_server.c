#include "net/http_server.h"

#include <microhttpd.h>
#include <netdb.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/timer.h"
#include "net/library.h"

#define MAX_CONNECTIONS 128U
#define MAX_CONNECTIONS_OF_A_CLIENT 32U
#define IDLE_SECONDS 10U

/* clang-format off */
#define FUNCTIONS(each) \
	each(MHD_, start_daemon) each(MHD_, stop_daemon) each(MHD_, get_daemon_info) \
	each(MHD_, run) each(MHD_, get_timeout) each(MHD_, lookup_connection_value) \
	each(MHD_, basic_auth_get_username_password) each(MHD_, free) \
	each(MHD_, create_response_from_buffer) each(MHD_, add_response_header) \
	each(MHD_, queue_response) each(MHD_, destroy_response) \
	each(MHD_, suspend_connection) each(MHD_, resume_connection)
/* clang-format on */
#define SYMBOL(prefix, name) { #prefix #name, &mhd.name },

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} mhd;

struct http_server {
	struct MHD_Daemon *daemon;
	sd_event_source *source;
	struct timer timer;
	http_handler *handler;
	void *context;
};

struct http_request {
	struct http_server *server;
	struct MHD_Connection *connection;
	char *password;
	bool is_suspended;
	unsigned status;	       /* 0 until it has been responded to */
	struct MHD_Response *response; /* NULL, even then, if memory ran out */
};

DEFINE_CLEANUP(struct http_server *, http_server_free)
DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

int http_parse_address(const char *text, struct sockaddr_storage *ret)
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

	if (http_parse_address(text, &address) < 0)
		return -EINVAL;

	CLEANUP(closep)
	int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, MAX_CONNECTIONS) < 0)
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

const char *http_parameter(const struct http_request *request, const char *name)
{
	return mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

const char *http_secret(struct http_request *request)
{
	static const char bearer[] = "Bearer ";
	const char *header =
		mhd.lookup_connection_value(request->connection, MHD_HEADER_KIND, "Authorization");

	if (header && strncasecmp(header, bearer, strlen(bearer)) == 0)
		return header + strlen(bearer) + strspn(header + strlen(bearer), " ");
	if (header && !request->password)
		mhd.free(mhd.basic_auth_get_username_password(request->connection,
							      &request->password));
	return request->password;
}

void http_respond(struct http_request *request, unsigned status, const char *content_type,
		  const void *body, size_t size)
{
	struct MHD_Response *response =
		mhd.create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);

	request->status = status;
	request->response = response;
	if (response) {
		mhd.add_response_header(response, "Content-Type", content_type);
		mhd.add_response_header(response, "Cache-Control", "no-store");
	}
	if (response && status == MHD_HTTP_UNAUTHORIZED)
		mhd.add_response_header(response, "WWW-Authenticate", "Basic realm=\"pilotlight\"");
	if (response && status == MHD_HTTP_METHOD_NOT_ALLOWED)
		mhd.add_response_header(response, "Allow", "GET, HEAD");
	if (request->is_suspended) {
		mhd.resume_connection(request->connection);
		timer_set(&request->server->timer, 0);
	}
}

void http_respond_text(struct http_request *request, unsigned status, const char *line)
{
	char text[256];

	snprintf(text, sizeof(text), "%s\n", line);
	http_respond(request, status, "text/plain; charset=utf-8", text, strlen(text));
}

/* Called for the headers, each piece of a body, the request's end, and a resumption. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, UNUSED const char *version,
				  UNUSED const char *body, size_t *body_size, void **state)
{
	struct http_server *server = context;
	struct http_request *request = *state;

	if (!request) {
		*state = request = malloc(sizeof(*request));
		if (!request)
			return MHD_NO;
		*request = (struct http_request){ server, connection };
		if (text_equal(method, "GET") || text_equal(method, "HEAD"))
			return MHD_YES;
		http_respond_text(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
	}
	if (*body_size)
		return MHD_NO;
	if (!request->status)
		server->handler(server->context, request, path);
	if (request->status)
		return request->response
			       ? mhd.queue_response(connection, request->status, request->response)
			       : MHD_NO;
	request->is_suspended = true;
	mhd.suspend_connection(connection);
	return MHD_YES;
}

static void on_completed(UNUSED void *context, UNUSED struct MHD_Connection *connection,
			 void **state, UNUSED enum MHD_RequestTerminationCode cause)
{
	CLEANUP(freep) struct http_request *request = TAKE(*state);

	if (!request)
		return;
	if (request->response)
		mhd.destroy_response(request->response);
	mhd.free(request->password);
}

static void run(void *context)
{
	struct http_server *server = context;
	MHD_UNSIGNED_LONG_LONG milliseconds;

	mhd.run(server->daemon);
	if (mhd.get_timeout(server->daemon, &milliseconds) == MHD_YES)
		timer_set(&server->timer, clock_now() + milliseconds * MILLISECOND);
	else
		timer_set(&server->timer, NEVER);
}

static int on_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		    void *context)
{
	run(context);
	return 0;
}

static int start(struct http_server *server, sd_event *loop, int socket)
{
	server->daemon = mhd.start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
		MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT,
		MAX_CONNECTIONS_OF_A_CLIENT, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_END);
	if (!server->daemon)
		return last_error();

	int fd = mhd.get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	int r = timer_init(&server->timer, loop, run, server);

	if (r >= 0)
		r = sd_event_add_io(loop, &server->source, fd, EPOLLIN, on_ready, server);
	/* However many clients there are, the sampler comes first. */
	if (r >= 0)
		r = sd_event_source_set_priority(server->source, SD_EVENT_PRIORITY_IDLE);
	return r < 0 ? r
		     : sd_event_source_set_priority(server->timer.source, SD_EVENT_PRIORITY_IDLE);
}

int http_server_new(sd_event *loop, const char *address, http_handler *handler, void *context,
		    struct http_server **ret)
{
	static const struct library_symbol symbols[] = { FUNCTIONS(SYMBOL){ 0 } };
	const char *fault = library_load("libmicrohttpd.so.12", symbols);

	if (fault)
		return log_error(-ENOPKG,
				 "--listen needs libmicrohttpd; install libmicrohttpd12 (%s)",
				 fault);

	CLEANUP(http_server_freep) struct http_server *server = calloc(1, sizeof(*server));
	int socket = server ? open_socket(address) : -ENOMEM; /* the library comes to own it */

	if (socket < 0)
		return log_error(socket, "cannot listen on %s: %m; give another --listen", address);
	*server = (struct http_server){ .handler = handler, .context = context };

	int r = start(server, loop, socket);

	if (r < 0)
		return log_error(r, "cannot serve HTTP on %s: %m", address);
	log_address(socket, address);
	*ret = TAKE(server);
	return 0;
}

void http_server_free(struct http_server *server)
{
	if (!server)
		return;
	sd_event_source_disable_unref(server->source);
	if (server->daemon) {
		mhd.run(server->daemon); /* for the last responses */
		mhd.stop_daemon(server->daemon);
	}
	timer_release(&server->timer);
	free(server);
}
