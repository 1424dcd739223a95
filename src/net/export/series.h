/* Sorts the samples of windows into series, by their labels, and cuts those into requests. */
#pragma once

#include "net/export/exporter.h"
#include "profile/stored.h"

#define SERIES_MAX_VALUE 2048

/* Some of a series' samples, with a share of its time. */
struct series_piece {
	const struct upload_target *target;
	struct reader identity;
	const struct profile *profile;
};

struct series_format {
	/* The limits of each piece that is sent, and `bytes` of each request too. */
	size_t bytes; /* before compression */
	size_t samples;
	size_t depth;
	bool one_a_request;
	bool keeps_labels; /* on the samples of a piece */

	/* Appends bytes that are equal for the samples of one series, and for no others. */
	void (*identify)(const struct upload_target *target, const struct profile *window,
			 const struct profile_sample *sample, struct buffer *identity);
	int (*encode)(const struct series_piece *piece, struct buffer *encoded);
	/* Adds a piece that fits to a request. */
	int (*add)(const struct series_piece *piece, const struct buffer *encoded,
		   struct export_request *request);
};

int series_export(const struct series_format *format, struct export_batch *batch,
		  export_requests *requests);

/* A sample's label as back ends take it; "" if it has none. Returns whether it is a number. */
bool series_label_value(const struct profile *window, const struct profile_sample *sample,
			const char *key, char value[static SERIES_MAX_VALUE + 1]);
/* Whether the name is among these names and values, which take turns as strings. */
bool series_has_label(struct reader labels, const char *name);
