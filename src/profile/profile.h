/*
 * A finished profile: named stacks with their labels and values. It is self-contained, and every
 * format is written from it. Equal things are stored once, so adding a sample twice sums it.
 * Strings are copied and cleaned on entry: whatever comes out is printable UTF-8.
 *
 * This header builds a profile; profile/stored.h reads one.
 */
#pragma once

#include "base/frame.h"
#include "base/macros.h"

/* Labels of sampled profiles. They are written to files, so their names never change. */
#define LABEL_PROCESS "process"
#define LABEL_THREAD "thread"
#define LABEL_SERVICE "service_name"
#define LABEL_HOST "host"
#define LABEL_EXECUTABLE "executable"
#define LABEL_SCRIPT "script"
#define LABEL_PARENT "parent"
#define LABEL_LINEAGE "lineage"		/* "cron > /opt/backup.sh > gzip" */
#define LABEL_START_TIMES "start_times" /* of each of those: Unix times, between spaces */
#define LABEL_UNIT "unit"
#define LABEL_CONTAINER "container"
#define LABEL_CONTAINER_NAME "container_name"
#define LABEL_POD "pod"
#define LABEL_NAMESPACE "namespace"
#define LABEL_PID "pid" /* this and those below are numbers */
#define LABEL_TID "tid"
#define LABEL_CPU "cpu"
#define LABEL_TIME "time" /* on a recording's own clock */

#define PROFILE_MAX_TYPES 16
#define PROFILE_MAX_LABELS 128	 /* of one sample */
#define PROFILE_MAX_LINES 256	 /* of one location */
#define PROFILE_MAX_STRING 65535 /* bytes; the rest is cut off */

struct profile;

/* What a value measures, such as "cpu" in "nanoseconds", or "calls" by "count". */
struct profile_type {
	const char *name;
	const char *unit;
};

struct profile_mapping {
	const char *path;     /* "[kernel.kallsyms]", "[vdso]" and "[jit]" too */
	const char *build_id; /* hexadecimal, or NULL */
	uint64_t start;	      /* ELF addresses, never run-time ones */
	uint64_t limit;
	uint64_t offset; /* of `start`, in the file */
	bool name_later; /* no names were looked for, so whoever opens the profile should look */
};

struct profile_line {
	const char *name;
	const char *system_name; /* or NULL */
	const char *file;	 /* or NULL */
	uint32_t line;
	uint32_t start_line; /* of the function; or 0 */
};

struct profile_location {
	enum frame_kind kind;
	const struct profile_mapping *mapping; /* NULL for a marker */
	uint64_t address;
	const struct profile_line *lines; /* innermost first; with none it is "module+0xADDRESS" */
	size_t line_count;
};

struct profile_label {
	const char *key;
	const char *text; /* or NULL, for a number; a label with empty text is left out */
	int64_t number;
};

/* A profile with 1 to PROFILE_MAX_TYPES values to a sample. Tables and graphs show the last. */
int profile_new(const struct profile_type *types, size_t type_count, struct profile **ret);
/* A profile whose values are samples/count and cpu/nanoseconds, with `period` ns to a sample. */
int profile_new_cpu(uint64_t period, struct profile **ret);
/* The same, with a count of `event`, such as cycles, in place of the time. */
int profile_new_counted(const char *event, uint64_t period, struct profile **ret);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)

void profile_set_time(struct profile *profile, uint64_t wall_start, uint64_t duration);

/* Returns the location's number, or -ENOMEM. */
int profile_add_location(struct profile *profile, const struct profile_location *location);
/*
 * `locations` are leaf first. There is one value for each of the profile's sample types. Returns
 * -ERANGE for a negative value, or one that would make the profile's total overflow.
 */
int profile_add_sample(struct profile *profile, const uint32_t *locations, size_t depth,
		       const struct profile_label *labels, size_t label_count,
		       const int64_t *values);
