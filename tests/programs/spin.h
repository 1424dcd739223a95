/*
 * What the test programs share. A hot function calls nothing, not even to read the clock, so that
 * its samples have exactly one right stack. It runs for CPU time, so load does not change its
 * count.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "machine.h"

/* A function that keeps its own name and frame. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa, used))
#endif

/* Keeps an object on the stack. */
#define KEEP(object) __asm__ volatile("" : : "r"(object) : "memory")

#define REQUIRE(condition)                  \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			exit(99);           \
		}                           \
	} while (0)

#define CPU_MICROSECONDS()                                                            \
	({                                                                            \
		struct timespec time_ = { 0 };                                        \
		(void)SYSCALL(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time_, 0); \
		time_.tv_sec * 1000000 + time_.tv_nsec / 1000;                        \
	})

/* Runs the statement in batches until the thread has used so many more milliseconds. */
#define REPEAT(milliseconds, batch, statement)                                                  \
	for (long end_ = CPU_MICROSECONDS() + (milliseconds)*1000L; CPU_MICROSECONDS() < end_;) \
		for (int i_ = 0; i_ < (batch); i_++) {                                          \
			statement;                                                              \
		}

#define BURN(milliseconds) REPEAT(milliseconds, 100000, __asm__ volatile(""))

static inline long number_from(const char *text)
{
	return strtol(text, NULL, 10);
}

/* Says where the program is, and waits for the test's Process.proceed(). */
static inline void await_test(const char *place)
{
	char line;

	puts(place);
	fflush(stdout);
	REQUIRE(read(STDIN_FILENO, &line, 1) == 1);
}

/* What main() can be asked to call, in a list that ends with zeros. */
struct scenario {
	const char *name;
	void (*run)(void);
};

/* clang-format off */
#define SCENARIO(function) { #function, function }
/* clang-format on */

static inline const struct scenario *scenario_find(const struct scenario *list, const char *name)
{
	while (list->name && strcmp(list->name, name) != 0)
		list++;
	REQUIRE(list->name);
	return list;
}
