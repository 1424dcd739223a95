/* Counting in our children with libpilotlight-count. */
#pragma once

#include "collect/count/calls.h"

/* A zeroed one can be released. */
struct preload {
	char *folder;	/* temporary */
	char *counters; /* in it */
	char *link;	/* in it, if LD_PRELOAD cannot spell the library's own path */
};

/* Makes the counters' file, and sets our environment for children to inherit. These log. */
int preload_prepare(struct preload *preload);
int preload_collect(const struct preload *preload, struct calls *calls);
/* Removes the file. Children that are still running are none the worse. */
void preload_release(struct preload *preload);
