/* When something's level was not its usual one, and whether that is a habit of its. */
#pragma once

#include "query/why/history.h"

/* What a time is compared with. Each is tried if those before it show nothing. */
enum baseline {
	BASELINE_NEAR,
	BASELINE_OUTSIDE, /* what is near, but not asked about */
	BASELINE_HOURS,	  /* the calmer part of some hours, for trouble that has lasted */
	BASELINES,
};

enum departure {
	MORE_CPU,
	OTHER_CODE, /* more of it in one function */
	MORE_WAITING,
	LESS_CPU,
};

/* A level in each window, and what is usual for it. */
struct series {
	const struct history *history;
	enum baseline baseline;
	enum departure departure;
	double usual;
	double spread; /* as a standard deviation */
	double *levels;
	double *scratch;
};

/* The windows from `first` up to `end`. */
struct episode {
	size_t first;
	size_t end;
	double level;
	double usual;
	double size; /* how far the level is from usual, times the seconds */
	bool is_unusual;
};

int series_init(struct series *series, const struct history *history);
void series_release(struct series *series);
/* Sets each level to 0. The caller adds to them, and then has them settled. */
void series_clear(struct series *series);
/* Finds what is usual. Returns false if no episode can be unusual. */
bool series_settle(struct series *series, enum departure departure);

/* Whether a window is of the baseline, and at the usual level. */
bool series_is_quiet(const struct series *series, size_t window);
struct episode series_judge(const struct series *series, size_t first, size_t end);
/* Gives the next unusual episode after *episode, which starts zeroed; or returns false. */
bool series_next(const struct series *series, struct episode *episode);
/* How often the like came at other times, if it is a habit; or else 0. */
size_t series_repeats(const struct series *series, const struct episode *episode);
