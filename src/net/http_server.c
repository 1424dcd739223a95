#include "net/http_server.h"

#include <microhttpd.h>
#include <sys/select.h>

#include "base/text.h"

#define MAX_CONNECTIONS 128U
#define MAX_CONNECTIONS_OF_A_CLIENT 32U
#define IDLE_SECONDS 10U
#define MAX_BUSY_TURNS 8

struct http_server {
	struct MHD_Daemon *daemon;
	int socket;
	unsigned busy_turns; /* for which a new client has been kept waiting */
	bool has_resumed;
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

const char *http_parameter(const struct http_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

const char *http_secret(struct http_request *request)
{
	static const char bearer[] = "Bearer ";
	const char *header =
		MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, "Authorization");

	if (header && strncasecmp(header, bearer, strlen(bearer)) == 0)
		return header + strlen(bearer) + strspn(header + strlen(bearer), " ");
	if (header && !request->password)
		MHD_free(MHD_basic_auth_get_username_password(request->connection,
							      &request->password));
	return request->password;
}

static void respond(struct http_request *request, unsigned status, const char *content_type,
		    struct MHD_Response *response)
{
	request->status = status;
	request->response = response;
	if (response) {
		MHD_add_response_header(response, "Content-Type", content_type);
		MHD_add_response_header(response, "Cache-Control", "no-store");
	}
	if (response && status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, "WWW-Authenticate", "Basic realm=\"pilotlight\"");
	if (response && status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow", "GET, HEAD");
	if (request->is_suspended) {
		MHD_resume_connection(request->connection);
		request->server->has_resumed = true;
	}
}

void http_respond(struct http_request *request, unsigned status, const char *content_type,
		  const void *body, size_t size)
{
	respond(request, status, content_type,
		MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY));
}

void http_respond_file(struct http_request *request, int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	struct MHD_Response *response = size < 0 ? NULL : MHD_create_response_from_fd(size, fd);

	if (!response)
		close(fd);
	respond(request, MHD_HTTP_OK, "application/octet-stream", response);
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
			       ? MHD_queue_response(connection, request->status, request->response)
			       : MHD_NO;
	request->is_suspended = true;
	MHD_suspend_connection(connection);
	return MHD_YES;
}

static void on_completed(UNUSED void *context, UNUSED struct MHD_Connection *connection,
			 void **state, UNUSED enum MHD_RequestTerminationCode cause)
{
	CLEANUP(freep) struct http_request *request = TAKE(*state);

	if (!request)
		return;
	if (request->response)
		MHD_destroy_response(request->response);
	MHD_free(request->password);
}

int http_server_new(int socket, http_handler *handler, void *context, struct http_server **ret)
{
	CLEANUP(freep) struct http_server *server = malloc(sizeof(*server));

	if (!server)
		return -ENOMEM;
	*server = (struct http_server){ .socket = socket, .handler = handler, .context = context };
	/* With epoll, the library misses the end of a client that leaves in mid-request. */
	server->daemon =
		MHD_start_daemon(MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
				 MHD_OPTION_LISTEN_SOCKET, socket, MHD_OPTION_NOTIFY_COMPLETED,
				 on_completed, NULL, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
				 MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_OF_A_CLIENT,
				 MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!server->daemon)
		return last_error();
	*ret = TAKE(server);
	return 0;
}

/* Waits for the clients and, unless it is -1, for `other`. Without that it only looks. */
static int turn(struct http_server *server, int other)
{
	MHD_UNSIGNED_LONG_LONG milliseconds = 0;
	fd_set reading = { 0 }, writing = { 0 }, failing = { 0 };
	int last = other;

	if (other >= 0)
		FD_SET(other, &reading);
	if (MHD_get_fdset(server->daemon, &reading, &writing, &failing, &last) != MHD_YES)
		return -EMFILE;

	bool is_timed = other < 0 || server->has_resumed ||
			MHD_get_timeout(server->daemon, &milliseconds) == MHD_YES;
	struct timeval patience = { (time_t)(milliseconds / 1000),
				    (suseconds_t)(milliseconds % 1000 * 1000) };
	int ready = select(last + 1, &reading, &writing, &failing, is_timed ? &patience : NULL);

	if (ready < 0)
		return errno == EINTR ? 0 : last_error();
	/* Those who have gone are seen off first, or a new client would be refused for their sake.
	 */
	if (FD_ISSET(server->socket, &reading) && ready > 1 &&
	    ++server->busy_turns < MAX_BUSY_TURNS)
		FD_CLR(server->socket, &reading);
	else
		server->busy_turns = 0;
	server->has_resumed = false;
	MHD_run_from_select(server->daemon, &reading, &writing, &failing);
	return other >= 0 && FD_ISSET(other, &reading);
}

int http_server_run(struct http_server *server, int until_readable)
{
	int r;

	while ((r = turn(server, until_readable)) == 0)
		continue;
	return MIN(r, 0);
}

void http_server_flush(struct http_server *server)
{
	for (int i = 0; i < MAX_BUSY_TURNS; i++)
		(void)turn(server, -1);
}
