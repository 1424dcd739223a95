/*
 * Writes events as perf.data. The header goes first and needs no later change to be read, so a
 * capture whose writer is killed holds everything up to its last round.
 */
#pragma once

#include "base/buffer.h"
#include "collect/event/event.h"
#include "collect/perfdata/format.h"
#include "collect/perfdata/kernel.h"

/* Zero it, and set the first three. Failure is sticky: flush and finish report it. */
struct perf_writer {
	int fd;	      /* borrowed */
	bool is_pipe; /* otherwise `fd` is an empty file, which can be written at any offset */
	struct perf_kernel kernel;

	uint64_t period;
	uint64_t start_time;
	uint64_t wall_offset;
	struct buffer unwritten;
	uint64_t written;
	int error;
};

/* Times are on CLOCK_MONOTONIC, and a sample stands for `period` nanoseconds of CPU time. */
void perf_writer_begin(struct perf_writer *writer, uint64_t period, uint64_t time,
		       uint64_t wall_offset);
/* Events must come in order of time. A sample's walk must be over: `stop` says how it ended. */
void perf_writer_add(struct perf_writer *writer, const struct event *event);
/* Ends a round, and writes it. */
int perf_writer_flush(struct perf_writer *writer);
int perf_writer_finish(struct perf_writer *writer, uint64_t time, uint64_t lost_samples);
void perf_writer_release(struct perf_writer *writer);
