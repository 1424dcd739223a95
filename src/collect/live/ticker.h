/*
 * One CPU's perf event. Its clock runs the BPF program, and its ring carries the side-band records
 * of whatever forks, execs, maps code or exits on that CPU.
 */
#pragma once

#include "collect/event/event.h"
#include "collect/live/program.h"

struct ticker {
	int fd; /* -1 while the CPU is offline */
	struct shared_array ring;
	uint64_t last_time;  /* of the last record */
	uint64_t last_count; /* of nanoseconds, at the last check */
};

/* The ticker starts disabled. Fails with -ENODEV, and logs nothing, if the CPU is offline. */
int ticker_open(struct ticker *ticker, int cpu, uint64_t period, bool ticks_when_idle, int program);
void ticker_close(struct ticker *ticker);
int ticker_enable(const struct ticker *ticker, bool enabled);
int ticker_set_period(const struct ticker *ticker, uint64_t period);
/* False if the clock has stood still since the last call: its CPU has been offline, and it will
 * never run again. */
bool ticker_is_running(struct ticker *ticker);

/* Whether it holds enough to have woken user space. */
bool ticker_is_due(const struct ticker *ticker);
void ticker_drain(struct ticker *ticker, event_sink *sink, void *context);
