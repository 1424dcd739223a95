#include "base/parse.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

struct unit {
	const char *spellings; /* each followed by a space */
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ "ms msec ", MILLISECOND },
	{ " s sec second seconds ", SECOND },
	{ "m min minute minutes ", MINUTE },
	{ "h hr hour hours ", HOUR },
	{ "d day days ", DAY },
	{ "w week weeks ", 7 * DAY },
	{ 0 },
};

static const struct unit size_units[] = {
	{ " b ", 1 },	      { "k kb kib ", KIB },	   { "m mb mib ", MIB },
	{ "g gb gib ", GIB }, { "t tb tib ", 1024 * GIB }, { 0 },
};

static uint64_t scale_of(const struct unit *units, const char *name, size_t length)
{
	for (; units->spellings; units++)
		for (const char *word = units->spellings; *word; word += strcspn(word, " ") + 1)
			if (strcspn(word, " ") == length && strncasecmp(word, name, length) == 0)
				return units->scale;
	return 0;
}

static int take_digits(const char **text, uint64_t *ret)
{
	uint64_t value = 0;

	if (!isdigit((unsigned char)**text))
		return -EINVAL;
	for (; isdigit((unsigned char)**text); ++*text)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, **text - '0', &value))
			return -ERANGE;
	*ret = value;
	return 0;
}

/* Reads one number with its unit, and says whether the unit was left out. */
static int take_quantity(const char **text, const struct unit *units, uint64_t *ret, bool *bare)
{
	uint64_t whole, numerator = 0, denominator = 1;
	size_t length = 0;
	int r = take_digits(text, &whole);

	if (r < 0)
		return r;
	if (**text == '.' && isdigit((unsigned char)(*text)[1]))
		for (++*text; isdigit((unsigned char)**text); ++*text)
			if (denominator < SECOND) {
				numerator = numerator * 10 + (**text - '0');
				denominator *= 10;
			}
	*text += strspn(*text, " ");
	while (isalpha((unsigned char)(*text)[length]))
		length++;

	uint64_t scale = scale_of(units, *text, length);

	if (!scale)
		return -EINVAL;
	*text += length + strspn(*text + length, " ");
	*bare = length == 0;

	__uint128_t value =
		(__uint128_t)whole * scale + (__uint128_t)numerator * scale / denominator;

	if (value > INT64_MAX)
		return -ERANGE;
	*ret = value;
	return 0;
}

int parse_unsigned(const char *text, uint64_t *ret)
{
	uint64_t value;
	int r = take_digits(&text, &value);

	if (r < 0 || *text)
		return r < 0 ? r : -EINVAL;
	*ret = value;
	return 0;
}

int parse_duration(const char *text, uint64_t *ret)
{
	uint64_t total = 0;

	for (bool first = true; first || *text; first = false) {
		uint64_t part;
		bool bare;
		int r = take_quantity(&text, time_units, &part, &bare);

		if (r < 0)
			return r;
		if (bare && (!first || *text)) /* "1h30" could mean minutes or seconds */
			return -EINVAL;
		total += part;
		if (total > INT64_MAX)
			return -ERANGE;
	}
	*ret = total;
	return 0;
}

int parse_size(const char *text, uint64_t *ret)
{
	uint64_t value;
	bool bare;
	int r = take_quantity(&text, size_units, &value, &bare);

	if (r < 0 || *text)
		return r < 0 ? r : -EINVAL;
	*ret = value;
	return 0;
}
