/*
 * A profile as it is stored, for the code that reads one or copies one in bulk.
 *
 * Each table is a pool of distinct records, which refer to each other by number. String 0 is "",
 * and mapping 0 is "no mapping". Every location has at least one line: one that came without is
 * given the name "module+0xADDRESS" here, so that no reader has a second case to handle. No value
 * is negative and each type's total fits in 63 bits, so no sum over samples can overflow.
 *
 * Pointers into a profile are good until something is next added to it.
 */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

/* The most memory that a profile made from input, or any one view of it, may take. */
#define PROFILE_MAX_FOOTPRINT (2 * GIB)

#define INCOMPLETE_PREFIX "[incomplete" /* of the marker at the root of a stack */
#define KERNEL_PATH "[kernel.kallsyms]"
#define UNIT_NANOSECONDS "nanoseconds"

/* See profile/waits.h. */
#define LABEL_STATE "state" /* of a wait: blocked, disk, runnable or throttled */
#define LABEL_IDLE "idle"   /* "true", if the thread was at rest */
#define STATE_RUNNING "running"

enum time_kind {
	TIME_CPU,
	TIME_OFF_CPU,
	TIME_WALL,
};

/* Records are compared as bytes, so none has padding. */
struct stored_type {
	uint32_t name;
	uint32_t unit;
};

struct stored_mapping {
	uint64_t start;
	uint64_t limit;
	uint64_t offset;
	uint32_t path;
	uint32_t build_id;
	uint64_t name_later;
};

struct stored_function {
	uint32_t name;
	uint32_t system_name;
	uint32_t file;
	uint32_t start_line; /* or 0 */
};

struct stored_line {
	uint32_t function;
	uint32_t line;
};

struct stored_location {
	uint64_t address;
	uint32_t mapping;
	uint8_t kind; /* enum frame_kind */
	bool nameless;
	uint16_t line_count;
	struct stored_line lines[]; /* innermost first */
};

/* Room in which to put a location together. */
union location_draft {
	struct stored_location location;
	uint8_t room[sizeof(struct stored_location) +
		     PROFILE_MAX_LINES * sizeof(struct stored_line)];
};

struct stored_label {
	uint32_t key;
	uint32_t text; /* 0 for a number */
	int64_t number;
};

struct stored_sample {
	uint32_t stack;
	uint32_t labels;
	uint32_t slice; /* 0 in a profile without slices */
};

/* A stretch of time whose samples a merge has kept apart. Files do not hold slices. */
struct slice {
	uint64_t key; /* as given to profile_merge() */
	uint64_t wall_start;
	uint64_t wall_end;
	uint64_t duration; /* the time that was recorded, without gaps */
};

struct profile {
	struct stored_type types[PROFILE_MAX_TYPES];
	int64_t totals[PROFILE_MAX_TYPES];
	size_t type_count;
	size_t main_type; /* the one that tables and graphs show */
	struct stored_type period_type;
	uint64_t period;
	uint64_t wall_start; /* 0 if unknown, as is the duration */
	uint64_t duration;
	bool is_whole_run; /* of a command, from its start to its end */
	/* What profile_keep_time() has kept, and left out. Files hold neither. */
	enum time_kind time_kind;
	uint64_t idle_hidden;

	struct intern strings;
	struct intern mappings;
	struct intern functions;
	struct intern locations;
	struct intern stacks;	  /* of location numbers, leaf first */
	struct intern label_sets; /* of labels, in order of key */
	struct intern samples;
	ARRAY(int64_t) values; /* type_count to a sample */
	struct intern slice_keys;
	ARRAY(struct slice) slices;
	struct buffer scratch;
};

struct profile_sample {
	const uint32_t *locations; /* leaf first */
	size_t depth;
	const struct stored_label *labels;
	size_t label_count;
	const int64_t *values;
	int64_t value; /* of the main type */
	struct stored_sample stored;
};

static inline const char *profile_string(const struct profile *profile, uint32_t number)
{
	return intern_data(&profile->strings, number);
}

static inline const struct stored_mapping *profile_mapping(const struct profile *profile,
							   uint32_t number)
{
	return intern_data(&profile->mappings, number);
}

static inline const struct stored_function *profile_function(const struct profile *profile,
							     uint32_t number)
{
	return intern_data(&profile->functions, number);
}

static inline const struct stored_location *profile_location(const struct profile *profile,
							     uint32_t number)
{
	return intern_data(&profile->locations, number);
}

static inline const char *profile_line_name(const struct profile *profile, struct stored_line line)
{
	return profile_string(profile, profile_function(profile, line.function)->name);
}

static inline const char *profile_unit(const struct profile *profile)
{
	return profile_string(profile, profile->types[profile->main_type].unit);
}

static inline const char *profile_measure(const struct profile *profile)
{
	return profile_string(profile, profile->types[profile->main_type].name);
}

static inline size_t profile_sample_count(const struct profile *profile)
{
	return intern_count(&profile->samples);
}

struct profile_sample profile_sample(const struct profile *profile, size_t number);
/* The sample's label with this key, or NULL. */
const struct stored_label *profile_label(const struct profile *profile,
					 const struct profile_sample *sample, const char *key);
/* The text of that label, or NULL. */
const char *profile_label_text(const struct profile *profile, const struct profile_sample *sample,
			       const char *key);
/* The sample's service or, without one, its process; or NULL. */
const char *profile_service(const struct profile *profile, const struct profile_sample *sample);
/* The file name of a mapping, without its folder; "" for no mapping. */
const char *profile_module(const struct profile *profile, uint32_t mapping);
/* profile_module() of each mapping, one pointer for equal names. The caller frees the array. */
const char **profile_modules(const struct profile *profile);
/* The length of MODULE, in a name of the form MODULE+0xADDRESS; 0 for any other name. */
size_t stand_in_module_length(const char *name);
/* Whether the stack has a marker in place of its root. */
bool profile_is_incomplete(const struct profile *profile, const struct profile_sample *sample);
/* The index of the type with this name and unit, or -ENOENT. */
int profile_find_type(const struct profile *profile, const char *name, const char *unit);
/* The index of samples/count or, without it, of the main type. */
size_t profile_count_type(const struct profile *profile);
/* The memory that the profile holds, in bytes. */
size_t profile_footprint(const struct profile *profile);

/* These add a record that refers to this profile's others, and return its number or -ENOMEM. */
int profile_store_string(struct profile *profile, const char *text, size_t size);
int profile_store_mapping(struct profile *profile, const struct stored_mapping *mapping);
int profile_store_function(struct profile *profile, const struct stored_function *function);
/* A location with no lines gets its stand-in name; one with only that name is marked nameless. */
int profile_store_location(struct profile *profile, union location_draft *draft);
int profile_store_stack(struct profile *profile, const uint32_t *locations, size_t depth);
/* Sorts `labels`. */
int profile_store_labels(struct profile *profile, struct stored_label *labels, size_t count);
/* Returns 0, -ENOMEM or -ERANGE, as profile_add_sample() does. */
int profile_store_sample(struct profile *profile, struct stored_sample sample,
			 const int64_t *values);
