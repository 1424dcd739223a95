/*
 * Keeps the cost of sampling within --max-cpu, by choosing a power of two to divide the frequency
 * by. It allows bursts: ten seconds' allowance may be overspent before it acts.
 */
#pragma once

#include "base/macros.h"

/* Zeroed but for the first two. */
struct governor {
	double cpus;	    /* that may be used; 0 for no limit */
	uint64_t frequency; /* that was asked for */

	unsigned halvings;
	double use;  /* in CPUs, over the last span */
	double debt; /* in nanoseconds */
	uint64_t time;
	uint64_t cost;
};

/* `cost` is all the CPU time spent so far. Returns whether `halvings` has changed. */
bool governor_review(struct governor *governor, uint64_t now, uint64_t cost);
