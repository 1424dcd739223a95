/* Small macros that every layer uses, and the clean-up attributes that make early returns safe. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b))) /* for qsort() */
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNUSED __attribute__((unused))
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines destructor##p, for use as CLEANUP(destructor##p) on a variable of the pointer type. */
#define DEFINE_CLEANUP(type, destructor)                      \
	static inline UNUSED void destructor##p(type *object) \
	{                                                     \
		if (*object)                                  \
			(void)destructor(*object);            \
	}

/* These move a resource out of a variable that has a clean-up attribute. */
#define TAKE(pointer)                                   \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *fd if it is open, and marks it closed. */
static inline void closep(int *fd)
{
	if (*fd >= 0)
		close(take_fd(fd));
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

/* The failure of the call just made, as a negative errno that is certain not to be zero. */
static inline int last_error(void)
{
	int error = -errno;

	return error < 0 ? error : -EIO;
}
