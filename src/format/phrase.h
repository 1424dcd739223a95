/* Amounts and times in words, for people. A phrase is returned by value: phrase_time(...).text. */
#pragma once

#include "base/macros.h"

struct phrase {
	char text[64];
};

struct phrase phrase_format(const char *format, ...) PRINTF(1);
/* "1.25s", "310ms", "4.00MiB" or "1234": three digits and a unit, if `unit` has larger ones. */
struct phrase phrase_amount(double value, const char *unit);
/* As options take it, such as "1.25s" or "2h30m". */
struct phrase phrase_duration(uint64_t duration);
/* "2026-01-02 03:10:00", local or in UTC, with the zone's name if asked. */
struct phrase phrase_time(uint64_t wall, bool utc, bool with_zone);
/* RFC 3339 in UTC, with milliseconds. */
struct phrase phrase_timestamp(uint64_t wall);
