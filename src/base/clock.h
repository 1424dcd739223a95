/* Times and durations are nanoseconds. A time is on CLOCK_MONOTONIC unless it says "wall". */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER UINT64_MAX

static inline uint64_t timespec_nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return timespec_nanoseconds(time);
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* The next multiple of an interval. Timers that keep to these share their wake-ups. */
static inline uint64_t clock_next(uint64_t interval)
{
	return (clock_now() / interval + 1) * interval;
}

/* The wall time of a monotonic time, by today's offset between the two: it changes. */
static inline uint64_t clock_to_wall(uint64_t time)
{
	return time + clock_read(CLOCK_REALTIME) - clock_now();
}
