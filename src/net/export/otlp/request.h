/* A series as an export request: one resource, and its time on or off the CPU. */
#pragma once

#include "net/export/series.h"

/* These two are for a series_format that keeps labels. */
void otlp_identify(const struct upload_target *target, const struct profile *window,
		   const struct profile_sample *sample, struct buffer *identity);
int otlp_encode(const struct series_piece *piece, struct buffer *out);
