/* The windows around a time, reduced to tracks: how many CPUs something kept busy in each. */
#pragma once

#include "query/why/windows.h"

struct history_options {
	char *folder;
	struct range asked; /* may be one instant; zeroed for the last hour that was recorded */
	const struct filter *filter; /* of labels; or NULL */
	const char *label;	     /* whose values are the groups; NULL for services */
	struct source_plugins plugins;
	struct calendar calendar;
};

enum track_kind {
	TRACK_ALL,
	TRACK_GROUP,
	TRACK_FAMILY,	/* all below the lineage in `name` */
	TRACK_ACTOR,	/* a group's processes of one `name`, whose lineage is `detail` */
	TRACK_FUNCTION, /* a group's own time in `name` */
	TRACK_WAIT,	/* a group's threads that wait in `name`, in the state `detail` */
};

/* Texts are numbers for history_text(), and 0 is "". */
struct track_key {
	uint32_t kind;
	uint32_t group;
	uint32_t name;
	uint32_t detail;
};

struct cell {
	uint32_t window;
	float level; /* CPUs, or threads */
};

struct track {
	struct track_key key;
	ARRAY(struct cell) cells; /* in order; a window without one has 0 */
	double rest; /* of a wait: the seconds of idle threads, less those of the others */
};

/* Starts zeroed, and must be released also after a failure. */
struct history {
	const struct history_options *options;
	struct catalogue catalogue;
	struct range asked;
	ARRAY(struct window) windows; /* oldest first */
	ARRAY(struct track) tracks;
	struct intern keys;
	struct intern texts;
	bool has_groups; /* some sample has the label */
};

/* Logs why it fails. */
int history_read(struct history *history, const struct history_options *options);
void history_release(struct history *history);

static inline const char *history_text(const struct history *history, uint32_t number)
{
	return intern_data(&history->texts, number);
}

/* The track of a sample's actor, or NULL. */
const struct track *history_actor(const struct history *history, const struct profile *profile,
				  const struct profile_sample *sample);
/* Whether a rise in this wait would be worth telling. */
bool history_heeds_wait(const struct history *history, const struct track *track);
/* The function that waits; "" if that is chance, as it is for a thread that waits for a CPU. */
const char *wait_site(const struct profile *profile, const struct profile_sample *sample);
/* Adds its level in each window to `levels`. */
void track_add_to(const struct track *track, double *levels);

#define LINEAGE_SEPARATOR " > "
