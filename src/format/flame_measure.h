/* What the widths of the page's frames can stand for: kinds of time, or else sample types. */
#pragma once

#include "format/view.h"
#include "profile/waits.h"

struct flame_measure {
	const char *name; /* in the page's address */
	const char *unit;
	const char *title;	 /* as in "2.50s of TITLE" */
	char *summary;		 /* of the view, had it been of this measure */
	struct time_choice time; /* TIME_CPU for any that is no waiting or wall time */
	size_t type;		 /* unless the profile has waits */
};

struct flame_measures {
	const struct profile *profile; /* the view's, or the one with waits that it came from */
	bool has_waits;
	struct flame_measure items[PROFILE_MAX_TYPES];
	size_t count;
	size_t shown; /* the view's own */
};

/* Fills zeroed measures, which must be released also after a failure. Returns 0 or -ENOMEM. */
int flame_measures_find(struct flame_measures *measures, const struct view *view);
void flame_measures_release(struct flame_measures *measures);

/* How much a sample of measures->profile has of one of them. */
struct amount flame_measures_apply(const struct flame_measures *measures, size_t number,
				   const struct profile_sample *sample);
