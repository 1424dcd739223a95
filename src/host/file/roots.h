/*
 * The root directories of processes seen lately, so that a file in a container can be found by its
 * path after the process has gone. Runs in the opener. A kept root pins its mount, so there are
 * few, and each is let go within seconds.
 */
#pragma once

#include "base/macros.h"

#define MAX_ROOTS 64

/* Keeps a thread's root. Returns a borrowed descriptor of it, or a negative errno. */
int roots_keep(uint32_t tid);
/* A borrowed descriptor, or -1. `index` is below MAX_ROOTS. */
int roots_at(size_t index);

/* An O_PATH descriptor. Neither ".." nor a link can lead out of the root. */
int open_in_root(int root, const char *path);
