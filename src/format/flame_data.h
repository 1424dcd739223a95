/* The JSON that the page shows. The comment at the top of page/model.js describes it. */
#pragma once

#include "format/flame.h"

/* What a stack's width can stand for. */
struct flame_measure {
	const char *name; /* in the page's address */
	const char *unit;
	size_t value_type;
	size_t count_type;
};

struct flame_data {
	const struct view *view;
	struct flame flame;
	struct flame_measure measures[PROFILE_MAX_TYPES]; /* the page opens with the first */
	size_t measure_count;
	struct intern owners; /* pairs of strings: service and process */
	struct intern entries;
	ARRAY(struct amount) amounts; /* measure_count to an entry */
};

/* Fills zeroed data, which must be released also after a failure. Fails as flame_build() does. */
int flame_data_build(struct flame_data *data, const struct view *view);
void flame_data_release(struct flame_data *data);
void flame_data_write(const struct flame_data *data, FILE *out);
