/* Sorts the samples of windows into series, by their labels, and cuts those into requests. */
#pragma once

#include "net/export/exporter.h"
#include "net/export/push.pb-c.h"

struct push_format {
	/* The limits of each profile that is sent, and `bytes` of each request too. */
	size_t bytes; /* before compression */
	size_t samples;
	size_t depth;
	bool one_a_request;
	void (*add)(struct buffer *body, Push__Label **labels, size_t label_count,
		    Push__Profile *profile);
};

int push_series_export(const struct push_format *format, struct export_batch *batch,
		       export_requests *requests);
