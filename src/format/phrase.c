#include "format/phrase.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/stored.h"

struct phrase phrase_format(const char *format, ...)
{
	struct phrase phrase;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase.text, sizeof(phrase.text), format, arguments);
	va_end(arguments);
	return phrase;
}

static struct phrase in_steps(double value, double step, const char *const names[4])
{
	size_t index = 0;

	for (; index < 3 && fabs(value) >= step - 0.5; index++)
		value /= step;

	int decimals = index ? (fabs(value) < 99.95) + (fabs(value) < 9.995) : 0;

	return value == 0 ? phrase_format("0")
			  : phrase_format("%.*f%s", decimals, value, names[index]);
}

struct phrase phrase_amount(double value, const char *unit)
{
	if (text_equal(unit, UNIT_NANOSECONDS))
		return in_steps(value, 1000, (const char *[]){ "ns", "us", "ms", "s" });
	if (text_equal(unit, "bytes"))
		return in_steps(value, 1024, (const char *[]){ "B", "KiB", "MiB", "GiB" });
	return phrase_format("%.0f", value);
}

struct phrase phrase_duration(uint64_t duration)
{
	uint64_t seconds = (duration + SECOND / 2) / SECOND;
	uint64_t minutes = (duration + MINUTE / 2) / MINUTE;

	if (seconds < 60)
		return phrase_amount((double)duration, UNIT_NANOSECONDS);
	if (seconds < 3600)
		return phrase_format("%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
	return phrase_format("%" PRIu64 "h%02" PRIu64 "m", minutes / 60, minutes % 60);
}

struct phrase phrase_time(uint64_t wall, bool utc, bool with_zone)
{
	time_t seconds = (time_t)(wall / SECOND);
	struct phrase phrase = { "" };
	struct tm parts;

	if (!(utc ? gmtime_r : localtime_r)(&seconds, &parts))
		return phrase;
	strftime(phrase.text, sizeof(phrase.text), "%F %T", &parts);
	return with_zone ? phrase_format("%s %s", phrase.text, utc ? "UTC" : parts.tm_zone)
			 : phrase;
}

struct phrase phrase_timestamp(uint64_t wall)
{
	struct phrase time = phrase_time(wall, true, false);

	return phrase_format("%.10sT%s.%03" PRIu64 "Z", time.text, time.text + 11,
			     wall % SECOND / MILLISECOND);
}
