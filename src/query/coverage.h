/* Which times a sum of profiles was recorded in: where they overlap, and where there are gaps. */
#pragma once

#include "profile/stored.h"
#include "query/when.h"

struct covered {
	struct range time;
	uint64_t slice_key; /* under which it was merged */
	int home;	    /* the number of its daemon's folder, or -1 */
};

/* Starts zeroed. Its owner frees `items`. */
typedef ARRAY(struct covered) coverage;

/*
 * A merge adds durations up, but a second that two hosts both recorded is one second, in which
 * their CPUs add up. Takes what was counted more than once off the sum and its slices.
 */
int coverage_count_once(const coverage *parts, struct profile *sum);
/* Whether some part from that folder holds any of this time. */
bool coverage_has(const coverage *parts, int home, struct range time);
/* Says which time was asked for, which was found, and where that has gaps. Sorts `parts`. */
void coverage_log(coverage *parts, struct range asked, const char *prefix, bool utc);
