/*
 * Time off the CPU, in a profile. It is a third sample type, after the CPU's two, and no sample has
 * both kinds of time, so nothing that sums a type can mix them. The CPU's stays the main one.
 * Whatever shows a profile first reduces it to one kind, with profile_keep_time().
 */
#pragma once

#include "profile/stored.h"

/* These are written to files, so they never change. */
#define TYPE_OFF_CPU "off_cpu"
#define TYPE_WALL "wall"

struct time_choice {
	enum time_kind kind;
	bool with_idle;
};

/* As --time takes it. Returns the kind, or -ENOENT. */
int time_kind_parse(const char *name);

/* As profile_new_cpu(), with off_cpu/nanoseconds as a third value. */
int profile_new_with_waits(uint64_t period, struct profile **ret);
/* Whether it has both kinds of time, even if nothing waited. */
bool profile_has_waits(const struct profile *profile);
/* Whether that kind of time was recorded. Whatever any profile measures passes for TIME_CPU. */
bool profile_offers(const struct profile *profile, enum time_kind kind);
/* What a sample of a profile that has waits adds to the chosen time, in nanoseconds. */
int64_t profile_time_of(const struct profile *profile, const struct profile_sample *sample,
			struct time_choice choice);

/*
 * Leaves a profile that offers a kind of time with that alone, as samples/count and nanoseconds.
 * A wait counts a sample for each period of it, and in wall time the CPU's state is "running".
 * After a failure, the profile can only be freed.
 */
int profile_keep_time(struct profile *profile, struct time_choice choice);
/* The same, in a copy. */
int profile_copy_time(const struct profile *profile, struct time_choice choice,
		      struct profile **ret);
