/*
 * Messages for people. Nothing below src/cli prints: lines go to the sink, and nowhere if there is
 * none. A failure is logged once, by the function that knows its cause, as one line with the
 * remedy; callers only pass the negative errno on.
 */
#pragma once

#include "base/macros.h"

enum log_level {
	LEVEL_ERROR,
	LEVEL_WARNING,
	LEVEL_INFO,
	LEVEL_DEBUG,
};

/* `line` is valid UTF-8 without control characters. */
typedef void log_sink(enum log_level level, const char *line);

void log_configure(log_sink *sink, enum log_level most_verbose);
/* Changes the sink alone, and returns the one before. */
log_sink *log_redirect(log_sink *sink);

struct log_capture {
	char line[1024];
};

/*
 * From now on this thread's errors do not reach the sink. The first is kept in `capture`, if its
 * line is empty. NULL ends that. Returns the capture before.
 */
struct log_capture *log_capture(struct log_capture *capture);

/* A call site may log a burst of lines, and then one a minute. */
struct log_limit {
	uint64_t paid_until;
	unsigned suppressed;
};

/* In the format, %m is the text of `error`, a negative errno. `limit` may be NULL. */
void log_line(enum log_level level, struct log_limit *limit, int error, const char *format, ...)
	PRINTF(4);

#define log_limited(level, error, ...)                        \
	({                                                    \
		static struct log_limit limit_;               \
		log_line(level, &limit_, error, __VA_ARGS__); \
	})

/* Evaluates to `error`, as in: return log_error(last_error(), "cannot open %s: %m", path); */
#define log_error(error, ...)                                  \
	({                                                     \
		int error_ = (error);                          \
		log_limited(LEVEL_ERROR, error_, __VA_ARGS__); \
		error_;                                        \
	})
#define log_warning(error, ...) log_limited(LEVEL_WARNING, error, __VA_ARGS__)
#define log_info(...) log_limited(LEVEL_INFO, 0, __VA_ARGS__)
#define log_debug(error, ...) log_line(LEVEL_DEBUG, NULL, error, __VA_ARGS__)
