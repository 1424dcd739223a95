/*
 * Streams what goes through a live pipeline to perf.data: each kept sample with its finished stack,
 * and the starts and exits of the processes in scope. It holds no memory of a profiled process.
 */
#pragma once

#include "collect/tally/pipeline.h"

struct capture_target {
	const char *name; /* for messages; NULL if there is to be no capture */
	int fd;		  /* borrowed */
	bool is_pipe;
};

struct capture;

/* Takes a while, so do it before sampling starts. None of these leaves a failure unlogged. */
int capture_new(const struct capture_target *target, struct pipeline *pipeline,
		struct capture **ret);
/* Free it before its pipeline. */
void capture_free(struct capture *capture);

/* The pipeline's period and wall offset must be known. */
int capture_begin(struct capture *capture, uint64_t time);
/* Writes all that no waiting sample comes before. After one failure, everything fails. */
int capture_flush(struct capture *capture);
/* For when the last window has been collected. */
int capture_finish(struct capture *capture, uint64_t time, uint64_t lost_samples);
