/* A series as Pyroscope and Parca take it: labels as Prometheus has them, and a pprof file. */
#pragma once

#include "net/export/push.pb-c.h"
#include "net/export/series.h"

/* These two are for a series_format. */
void push_identify(const struct upload_target *target, const struct profile *window,
		   const struct profile_sample *sample, struct buffer *identity);
int push_encode(const struct series_piece *piece, struct buffer *pprof);

typedef void push_wrapper(struct buffer *body, Push__Label **labels, size_t label_count,
			  Push__Profile *profile);

/* Has `wrap` append the piece to the request, in the back end's own message. */
int push_add(const struct series_piece *piece, const struct buffer *pprof,
	     struct export_request *request, push_wrapper *wrap);
