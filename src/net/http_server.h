/* A small server of GET requests, through libmicrohttpd, on the event loop. It never blocks. */
#pragma once

#include <sys/socket.h>
#include <systemd/sd-event.h>

#include "base/macros.h"

struct http_server;
struct http_request;

/* It must call http_respond once, now or later. The request lasts until then. */
typedef void http_handler(void *context, struct http_request *request, const char *path);

/* "ADDR:PORT", where ADDR is a number, [IPv6], localhost, or nothing for every IPv4 address. */
int http_parse_address(const char *text, struct sockaddr_storage *ret);

/* Logs where it listens, or why it cannot. */
int http_server_new(sd_event *loop, const char *address, http_handler *handler, void *context,
		    struct http_server **ret);
/* Every request must have been responded to. */
void http_server_free(struct http_server *server);

/* The value of a parameter of the query, or NULL. */
const char *http_parameter(const struct http_request *request, const char *name);
/* The bearer token, or the password of basic authentication; or NULL. */
const char *http_secret(struct http_request *request);

/* Copies the body. */
void http_respond(struct http_request *request, unsigned status, const char *content_type,
		  const void *body, size_t size);
/* Responds with one line of text. */
void http_respond_text(struct http_request *request, unsigned status, const char *line);
