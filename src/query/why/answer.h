/* What was different at some time, and whose doing it was. */
#pragma once

#include "query/why/episode.h"

#define MAX_CAUSES 4
#define MAX_CALLERS 4
#define MAX_PROGRAMS 4
#define MAX_OTHER_TIMES 3

/* Texts are clean, and last as long as the answer. Those that are not known are "". */

struct code_place {
	const char *function;
	const char *module;
	const char *file;
	uint32_t line; /* or 0 */
	double share;  /* of the rise, that passed through it */
	size_t depth;  /* calls from the culprit down to it, or up to it */
};

struct culprit {
	struct code_place place; /* its function is NULL if none stands out */
	struct code_place leaf;	 /* where the most time was spent, if that is another function */
	struct code_place own;	 /* the nearest to it that is no library's, or else the place */
	struct code_place callers[MAX_CALLERS]; /* nearest first */
	size_t caller_count;
	double rise;	    /* in CPUs, or threads */
	bool is_plumbing;   /* of the kernel or libc, or without a name */
	bool is_usual_work; /* it has the share that it always has */
};

struct program {
	const char *name;
	double share; /* of the rise */
};

/* Of one program or, in a storm, of the ancestor that ran the programs. */
struct origin {
	const char *lineage;  /* ends with itself */
	size_t lineage_size;  /* the text may go on beyond that */
	uint64_t started;     /* wall time; or 0 */
	int64_t pid;	      /* of the busiest process; or -1 */
	size_t process_count; /* that were seen; 0 if there are no pids */
	bool is_storm;
	struct program programs[MAX_PROGRAMS]; /* the largest first */
	size_t program_count;
};

struct cause {
	enum departure departure;
	const char *group; /* NULL if there are several */
	const char *state; /* of a wait */
	struct episode episode;
	size_t repeats; /* see series_repeats() */
	struct origin origin;
	struct culprit culprit;
};

struct other_time {
	struct range time;
	enum departure departure;
	double change;
	const char *group;   /* that has most of it; or NULL */
	const char *lineage; /* or else, of the ancestor of what has; or NULL */
};

/* Starts zeroed, and must be released also after a failure. */
struct answer {
	struct history history;
	bool is_unusual;
	struct range time;  /* of the causes or, without any, what was recorded of the asked time */
	struct range quiet; /* a stretch to compare it with; or zeroed */
	double unrecorded;  /* seconds of the asked time */
	bool misses_instant; /* that was asked about: no window holds it */
	struct episode whole;
	struct cause causes[MAX_CAUSES]; /* unless it is unusual, these are habits */
	size_t cause_count;
	struct other_time other_times[MAX_OTHER_TIMES];
	size_t other_time_count;

	struct scene *scene;
};
