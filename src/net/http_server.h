/* A small server of GET requests, through libmicrohttpd. It lasts as long as the process. */
#pragma once

#include "base/macros.h"

struct http_server;
struct http_request;

/* It must call http_respond once, now or later. The request lasts until then. */
typedef void http_handler(void *context, struct http_request *request, const char *path);

/* Takes over the socket, which listens already. */
int http_server_new(int socket, http_handler *handler, void *context, struct http_server **ret);
/* Serves until that descriptor has been readable. A handler may have read it since. */
int http_server_run(struct http_server *server, int until_readable);
/* Sends what can be sent without waiting. */
void http_server_flush(struct http_server *server);

/* The value of a parameter of the query, or NULL. */
const char *http_parameter(const struct http_request *request, const char *name);
/* The bearer token, or the password of basic authentication; or NULL. */
const char *http_secret(struct http_request *request);

/* Copies the body. */
void http_respond(struct http_request *request, unsigned status, const char *content_type,
		  const void *body, size_t size);
/* Responds with the whole of a file, and takes it over. */
void http_respond_file(struct http_request *request, int fd);
/* Responds with one line of text. */
void http_respond_text(struct http_request *request, unsigned status, const char *line);
