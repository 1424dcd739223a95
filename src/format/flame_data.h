/* The JSON that the page shows. The comment at the top of page/model.js describes it. */
#pragma once

#include "format/flame.h"
#include "format/flame_measure.h"

struct flame_data {
	const struct view *view;
	struct flame flame;
	struct flame_measures measures;
	struct intern owners; /* pairs of strings: service and process */
	struct intern entries;
	ARRAY(struct amount) amounts; /* for each entry, one of each measure */
};

/* Fills zeroed data, which must be released also after a failure. Fails as flame_build() does. */
int flame_data_build(struct flame_data *data, const struct view *view);
void flame_data_release(struct flame_data *data);
void flame_data_write(const struct flame_data *data, FILE *out);
