/* The contents of the pages of --listen, for pl-listen to serve: health, metrics and profiles. */
#pragma once

#include "daemon/metrics.h"

struct listen_options {
	const char *address;	/* NULL to serve nothing */
	const char *token_file; /* NULL to serve no profiles */
};

struct http_pages;

typedef struct metrics_subject subject_getter(const void *context);

/* Borrows no option. Logs why it fails. */
int http_pages_new(sd_event *loop, const struct listen_options *options,
		   subject_getter *get_subject, const void *context, struct http_pages **ret);
/* Call it just before session_free: the session may be collecting for a client. */
void http_pages_free(struct http_pages *pages);
