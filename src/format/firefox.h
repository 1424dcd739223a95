/* A timeline for Firefox Profiler, as docs/formats.md describes it. */
#pragma once

#include "profile/profile.h"

/* Writes it in gzip. Returns -ENOMSG if the samples have no LABEL_TIME. */
int firefox_write(const struct profile *profile, FILE *out);
