/* pprof, as docs/formats.md describes it. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* Appends the profile to `out` as one protocol buffer, not compressed. */
int pprof_encode(const struct profile *profile, struct buffer *out);
/* Writes the profile as a file holds it, in gzip. */
int pprof_write(const struct profile *profile, FILE *out);
