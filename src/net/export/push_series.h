/* Sorts the samples of windows into series, by their labels, and cuts those into requests. */
#pragma once

#include "base/intern.h"
#include "net/export/exporter.h"
#include "profile/profile.h"

/* Set the first three members, and zero the rest. */
struct push_series {
	const struct push_protocol *protocol;
	const char *const *keys; /* the labels that tell series apart; every other is dropped */
	size_t key_count;	 /* at most PUSH_MAX_LABELS */

	struct intern labels;		  /* of each series: names and values, as strings */
	ARRAY(struct profile *) profiles; /* of each series */
	uint64_t wall_start;
	uint64_t duration;
};

typedef ARRAY(struct buffer) push_bodies;

int push_series_add(struct push_series *series, const struct profile *window);
/* Appends requests within the protocol's limits. The same windows always give the same bytes. */
int push_series_cut(const struct push_series *series, push_bodies *bodies);
void push_series_release(struct push_series *series);

void push_bodies_release(push_bodies *bodies);
