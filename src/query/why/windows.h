/* Reads many of a daemon's windows. Unpacking takes the most time, so several CPUs share that. */
#pragma once

#include "query/catalogue.h"
#include "query/sources.h"

struct window {
	const struct source *source;
	bool is_near;	/* every window near the asked time is read */
	bool is_spaced; /* these lie evenly over some hours */

	/* The rest is known once it has been read. */
	struct range time;
	double seconds;
	double period; /* in seconds */
	bool is_asked;
	bool has_waits;
};

struct window_visitor {
	const struct source_plugins *plugins; /* to name its code */
	bool is_whole;			      /* if not, see pprof_cut_to_leaves() */
	int (*visit)(void *context, const struct window *window, const struct profile *profile);
	void *context;
};

/*
 * Visits them in order, on this thread, up to the first failure of that. One that cannot be read is
 * left out with a warning, unless the cause is -EACCES.
 */
int windows_visit(const struct window *windows, size_t count, const struct window_visitor *visitor);
