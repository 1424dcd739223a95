#include "query/when.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "format/phrase.h"

#define LAST_YEAR 2261 /* later times do not fit in a file's 63 bits */

/* A time as it was written. */
struct spelling {
	struct tm parts;
	uint64_t fraction; /* nanoseconds */
	bool has_date;
	bool has_zone;
	int offset; /* of the zone, in seconds east */
};

/* These step over what they match, and only then. */
static bool take_one_of(const char **text, const char *characters)
{
	bool found = **text && strchr(characters, **text);

	*text += found;
	return found;
}

static bool take_number(const char **text, int min_digits, int max_digits, int most, int *ret)
{
	int digits = 0, value = 0;

	for (; digits < max_digits && isdigit((unsigned char)(*text)[digits]); digits++)
		value = 10 * value + (*text)[digits] - '0';
	if (digits < min_digits || value > most)
		return false;
	*text += digits;
	*ret = value;
	return true;
}

/* `separator` may be "". */
static bool take_date(const char **text, const char *separator, struct spelling *time)
{
	const char *rest = *text;
	struct tm *parts = &time->parts;

	time->has_date = take_number(&rest, 4, 4, LAST_YEAR, &parts->tm_year) &&
			 (rest = text_after(rest, separator)) &&
			 take_number(&rest, 2, 2, 12, &parts->tm_mon) &&
			 (rest = text_after(rest, separator)) &&
			 take_number(&rest, 2, 2, 31, &parts->tm_mday);
	if (!time->has_date)
		return false;
	parts->tm_year -= 1900;
	parts->tm_mon -= 1;
	*text = rest;
	return true;
}

static void take_fraction(const char **text, struct spelling *time)
{
	if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
		return;
	++*text;
	for (uint64_t unit = SECOND / 10; isdigit((unsigned char)**text); unit /= 10)
		time->fraction += unit * (*(*text)++ - '0');
}

static bool take_time_of_day(const char **text, struct spelling *time)
{
	if (!take_number(text, 1, 2, 23, &time->parts.tm_hour) || !take_one_of(text, ":") ||
	    !take_number(text, 2, 2, 59, &time->parts.tm_min))
		return false;
	if (!take_one_of(text, ":"))
		return true;
	if (!take_number(text, 2, 2, 60, &time->parts.tm_sec))
		return false;
	take_fraction(text, time);
	return true;
}

/* Takes all that is left, which may be nothing. */
static bool take_zone(const char *text, struct spelling *time)
{
	int hours, minutes = 0;

	take_one_of(&text, " ");
	time->has_zone = *text;
	if (!*text || strcasecmp(text, "Z") == 0 || strcasecmp(text, "UTC") == 0)
		return true;

	int sign = *text == '-' ? -1 : 1;

	if (!take_one_of(&text, "+-") || !take_number(&text, 2, 2, 23, &hours))
		return false;
	if ((take_one_of(&text, ":") || *text) && !take_number(&text, 2, 2, 59, &minutes))
		return false;
	time->offset = sign * (3600 * hours + 60 * minutes);
	return !*text;
}

static bool spell(const char *text, struct spelling *time)
{
	if (take_date(&text, "-", time)) {
		if (!*text)
			return true;
		if (!take_one_of(&text, "Tt "))
			return false;
	}
	return take_time_of_day(&text, time) && take_zone(text, time);
}

/* Refuses such dates as 31 April, which the C library would move to the next month. */
static bool is_real_date(const struct tm *parts)
{
	struct tm date = { .tm_year = parts->tm_year,
			   .tm_mon = parts->tm_mon,
			   .tm_mday = parts->tm_mday };

	return timegm(&date) >= 0 && date.tm_mon == parts->tm_mon;
}

static uint64_t wall_time(const struct spelling *time, int days_later, bool utc)
{
	struct tm parts = time->parts;

	parts.tm_mday += days_later;
	parts.tm_isdst = -1;

	time_t seconds = utc || time->has_zone ? timegm(&parts) - time->offset : mktime(&parts);

	return (uint64_t)MAX(seconds, 0) * SECOND + time->fraction;
}

/* The latest time that is not after `limit`, of those with this time of day. */
static uint64_t latest_such_time(struct spelling time, uint64_t limit, bool utc)
{
	time_t seconds = (time_t)(limit / SECOND) + time.offset;
	struct tm today = { 0 };

	(utc || time.has_zone ? gmtime_r : localtime_r)(&seconds, &today);
	time.parts.tm_year = today.tm_year;
	time.parts.tm_mon = today.tm_mon;
	time.parts.tm_mday = today.tm_mday;
	return wall_time(&time, wall_time(&time, 0, utc) > limit ? -1 : 0, utc);
}

int when_parse(const char *text, struct calendar calendar, uint64_t *ret)
{
	struct spelling time = { 0 };
	uint64_t ago = 0;

	if (text_equal(text, "now") || (*text == '-' && parse_duration(text + 1, &ago) == 0))
		*ret = calendar.now - MIN(ago, calendar.now);
	else if (!spell(text, &time) || (time.has_date && !is_real_date(&time.parts)))
		return -EINVAL;
	else if (time.has_date)
		*ret = wall_time(&time, 0, calendar.utc);
	else
		*ret = latest_such_time(time, calendar.now, calendar.utc);
	return 0;
}

int range_parse(const char *from, const char *to, struct calendar calendar, struct range *ret,
		const char **culprit)
{
	struct range range = { 0, NEVER };
	struct spelling end = { 0 };

	*culprit = from;
	if (from && *from && when_parse(from, calendar, &range.from) < 0)
		return -EINVAL;
	*culprit = to;
	if (to && *to && when_parse(to, calendar, &range.to) < 0)
		return -EINVAL;
	/* At 03:15, "03:10 to 03:20" does not end yesterday. */
	if (range.to < range.from && to && spell(to, &end) && !end.has_date)
		range.to = latest_such_time(end, range.from + 12 * HOUR, calendar.utc);
	if (range.to < range.from)
		return -ERANGE;
	*ret = range;
	return 0;
}

bool range_overlaps(struct range range, uint64_t start, uint64_t end)
{
	return (start < range.to || start == range.from) &&
	       (end > range.from || start == range.from);
}

void range_extend(struct range *range, uint64_t start, uint64_t end)
{
	range->from = range->from ? MIN(range->from, start) : start;
	range->to = MAX(range->to, end);
}

struct range_text range_describe(struct range range, bool utc)
{
	struct phrase from = phrase_time(range.from, utc, range.to == NEVER);
	struct phrase to = phrase_time(range.to, utc, true);
	size_t date = strlen("YYYY-MM-DD ");
	struct range_text words;

	if (range.to == NEVER)
		snprintf(words.text, sizeof(words.text), "%s onwards", from.text);
	else if (!range.from)
		snprintf(words.text, sizeof(words.text), "the start to %s", to.text);
	else
		snprintf(words.text, sizeof(words.text), "%s to %s", from.text,
			 to.text + (strncmp(from.text, to.text, date) == 0 ? date : 0));
	return words;
}
