/* The colours of the page and of the picture. */
#pragma once

#include "format/flame.h"

struct flame_colour {
	const char *name;    /* in style sheets */
	const char *meaning; /* in a legend */
	const char *light;
	const char *dark;
};

extern const struct flame_colour flame_colours[FLAME_KIND_COUNT];

/* A style sheet with the variable --NAME for each of those, and for each of page/colours.css. */
void flame_put_colours(FILE *out);
