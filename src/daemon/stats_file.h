/* The daemon's file of --stats, rewritten on a thread so that its disk never holds up the loop. */
#pragma once

#include "base/chores.h"
#include "daemon/daemon.h"

struct stats_text {
	char *path;
	char *json;
};

/* A zeroed one is ready. It must not move. */
struct stats_file {
	struct chores *chores;
	struct chore chore;
	struct stats_text writing;
	struct stats_text next; /* the newest, if it came meanwhile */
};

/* Does nothing without a path. Failures are only logged. */
void stats_file_update(struct stats_file *file, sd_event *loop, const char *path,
		       const struct daemon *daemon);
/* Waits until the newest is written. */
void stats_file_release(struct stats_file *file);
