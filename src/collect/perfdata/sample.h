/* perf's sample records, of any layout, as events. */
#pragma once

#include "base/reader.h"
#include "collect/event/event.h"
#include "collect/perfdata/format.h"

/*
 * `record` is one whole sample, from its header on. One with registers and a copy of its stack
 * becomes a deferred sample, if it is `native`: from our own architecture. The names of the process
 * and the thread are left empty. Fails with -EBADMSG or -ENOMEM.
 */
int perf_decode_sample(struct reader record, const struct perf_event_attr *attr, bool native,
		       struct event **ret);

/* The cookie of the user frames that a decoded sample still lacks, or 0. See user_chains.h. */
uint64_t perf_sample_cookie(const struct event *event);
/* Replaces such a sample with one that has these user frames. Fails with -ENOMEM. */
int perf_sample_stitch(struct event **event, struct reader chain, bool native);

/* What a sample stands for if it does not say. */
uint64_t perf_usual_period(const struct perf_event_attr *attr);

/* Whether periods are nanoseconds of CPU time. */
static inline bool perf_counts_time(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}
