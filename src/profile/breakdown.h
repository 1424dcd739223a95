/* A profile's values, summed by function, by line, by process and so on: the rows of a table. */
#pragma once

#include "profile/filter.h"

enum breakdown_by {
	BY_FUNCTION, /* by name alone, as pprof does; inlined functions count as called */
	BY_LINE,
	BY_ADDRESS,
	BY_MODULE,
	BY_PROCESS, /* from here on, by labels: self and total are the same */
	BY_THREAD,
	BY_CPU,
	BY_SERVICE,
	BY_LABEL, /* any other */
};

struct breakdown_options {
	enum breakdown_by by;
	uint64_t bucket_size; /* for BY_ADDRESS: a power of two, or 0 */
	const struct filter
		*filter;   /* lines and addresses outside its modules get no row; or NULL */
	bool sliced;	   /* a row for each subject in each slice */
	const char *label; /* for BY_LABEL */
	bool by_total;	   /* rows go by their total, not by self */
};

#define UNKNOWN_SUBJECT "[unknown]"

/* What a row is about. Its strings are the profile's, or constants, and never NULL. */
struct subject {
	const char *name; /* of the function, module, process, thread or service; a label's text */
	const char *module;
	const char *build_id;
	const char *file;
	const char *process; /* of a thread or a pid */
	uint64_t address;
	int64_t number; /* line, tid, CPU or a nameless label's value; -1 if unknown */
};

struct amount {
	int64_t value;	 /* of the profile's main type */
	int64_t samples; /* of profile_count_type() */
};

static inline void amount_add(struct amount *sum, struct amount more)
{
	sum->value += more.value;
	sum->samples += more.samples;
}

struct breakdown_row {
	uint32_t subject;
	uint32_t slice;
	struct amount self;  /* of the samples whose leaf it is */
	struct amount total; /* of those that hold it anywhere, once however often it recurs */
};

typedef ARRAY(uint32_t) subject_numbers;

struct breakdown {
	ARRAY(struct subject) subjects;
	ARRAY(struct breakdown_row) rows; /* in order of slice key, then the largest first */

	/* Location or label set i has the members from starts[i] up to starts[i + 1]. */
	bool by_label;
	subject_numbers members;
	ARRAY(size_t) starts;
};

/* Fills a zeroed breakdown, which must be released also after a failure. */
int breakdown_build(struct breakdown *breakdown, const struct profile *profile,
		    const struct breakdown_options *options);
void breakdown_release(struct breakdown *breakdown);

/* Puts the sample's subjects in `path`, leaf first, in place of what was there. */
int breakdown_path(const struct breakdown *breakdown, const struct profile_sample *sample,
		   subject_numbers *path);

/* What the rows are by: "function", "line" and so on, or else a label's key, which is borrowed. */
const char *breakdown_key(const struct breakdown_options *options);
void breakdown_set_key(struct breakdown_options *options, const char *key);

static inline bool breakdown_by_label(enum breakdown_by by)
{
	return by >= BY_PROCESS;
}

/* The module of a function that has been seen in `a`, which may be NULL, and now in `b`. */
const char *module_or_several(const char *a, const char *b);
