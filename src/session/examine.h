/* How well a running process could be profiled, found without sampling it. */
#pragma once

#include <systemd/sd-event.h>

#include "base/macros.h"
#include "bpf/walk_state.h"

/* One executable mapping, judged by places spread evenly over its code. */
struct mapping_report {
	const char *path;  /* NULL for code that has no file */
	enum stop failure; /* why it has no table; or WALK_ON */
	unsigned places;
	unsigned with_rule;
	unsigned with_name;
};

/* Runs the loop until it is done. Fails with -ESRCH if the mappings cannot be read. */
int examine_process(sd_event *loop, pid_t pid,
		    void (*report)(void *context, const struct mapping_report *report),
		    void *context);
