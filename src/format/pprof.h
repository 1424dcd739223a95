/* pprof, as docs/formats.md describes it. */
#pragma once

#include "format/input.h"

/* The comment that stands for is_whole_run. It is in stored files, so its words never change. */
#define PPROF_WHOLE_RUN "pilotlight: a command, recorded to its end"

/* Appends the profile to `out` as one protocol buffer, not compressed. */
int pprof_encode(const struct profile *profile, struct buffer *out);
/*
 * Moves the samples alone to `out`, and leaves the profile with its totals and with all that they
 * refer to. These parts, followed by what pprof_encode() makes of the rest, are one message.
 */
int pprof_encode_part(struct profile *profile, struct buffer *out);
/* Writes the profile as a file holds it, in gzip. */
int pprof_write(const struct profile *profile, FILE *out);

bool pprof_recognise(const uint8_t *head, size_t size);
int pprof_read(struct input *input);
/* Decodes a protocol buffer from any writer. With -EBADMSG, *cause says what is wrong with it. */
int pprof_decode(const void *data, size_t size, struct profile **ret, const char **cause);
