/*
 * A finished profile: named stacks with their labels and values. It is self-contained, and every
 * format is written from it. Equal things are stored once, so adding a sample twice sums it.
 * Strings are copied and cleaned on entry: whatever comes out is printable UTF-8.
 */
#pragma once

#include "base/macros.h"
#include "event/frame.h"

/* Labels of sampled profiles. */
#define LABEL_PROCESS "process"
#define LABEL_THREAD "thread"
#define LABEL_PID "pid"

struct profile;

struct profile_mapping {
	const char *path;     /* "[kernel.kallsyms]", "[vdso]" and "[jit]" too */
	const char *build_id; /* hexadecimal, or NULL */
	uint64_t start;	      /* ELF addresses, never run-time ones */
	uint64_t limit;
	uint64_t offset; /* of `start`, in the file */
};

struct profile_line {
	const char *name;
	const char *system_name; /* or NULL */
	const char *file;	 /* or NULL */
	uint32_t line;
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
	const char *text; /* or NULL, for a number */
	int64_t number;
};

/* A profile whose values are samples/count and cpu/nanoseconds, with `period` ns to a sample. */
int profile_new_cpu(uint64_t period, struct profile **ret);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)

void profile_set_time(struct profile *profile, uint64_t wall_start, uint64_t duration);

/* Returns the location's number, or -ENOMEM. */
int profile_add_location(struct profile *profile, const struct profile_location *location);
/* `locations` are leaf first. There is one value for each of the profile's sample types. */
int profile_add_sample(struct profile *profile, const uint32_t *locations, size_t depth,
		       const struct profile_label *labels, size_t label_count,
		       const int64_t *values);
