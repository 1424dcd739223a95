#include "base/log.h"

#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define BURST 10
#define COST_OF_A_LINE MINUTE

static log_sink *current_sink;
static enum log_level current_level;
static _Thread_local struct log_capture *current_capture;

void log_configure(log_sink *sink, enum log_level most_verbose)
{
	current_sink = sink;
	current_level = most_verbose;
}

log_sink *log_redirect(log_sink *sink)
{
	log_sink *earlier = current_sink;

	current_sink = sink;
	return earlier;
}

struct log_capture *log_capture(struct log_capture *capture)
{
	struct log_capture *earlier = current_capture;

	current_capture = capture;
	return earlier;
}

static bool admit(struct log_limit *limit)
{
	uint64_t now = clock_now();

	if (limit->paid_until > now + (BURST - 1) * COST_OF_A_LINE) {
		limit->suppressed++;
		return false;
	}
	limit->paid_until = MAX(limit->paid_until, now) + COST_OF_A_LINE;
	return true;
}

void log_line(enum log_level level, struct log_limit *limit, int error, const char *format, ...)
{
	struct log_capture *capture = level == LEVEL_ERROR ? current_capture : NULL;
	char line[sizeof(capture->line)];
	va_list arguments;

	if (capture ? capture->line[0] != '\0'
		    : !current_sink || level > current_level || (limit && !admit(limit)))
		return;

	errno = -error;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	if (!capture && limit && limit->suppressed) {
		size_t used = strlen(line);

		snprintf(line + used, sizeof(line) - used, " (and %u more like it)",
			 limit->suppressed);
		limit->suppressed = 0;
	}
	text_clean(line, strlen(line));
	if (capture)
		memcpy(capture->line, line, strlen(line) + 1);
	else
		current_sink(level, line);
}
