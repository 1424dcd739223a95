/* The few rows that a picture lists under its graph, since nobody can search or zoom there. */
#pragma once

#include "format/phrase.h"
#include "format/view.h"

#define FLAME_TOP_ROWS 10
#define FLAME_TOP_COLUMNS 3

struct flame_top_row {
	struct phrase cells[FLAME_TOP_COLUMNS];
	const char *name;     /* the profile's, or a constant */
	const char *remark;   /* the same, such as its module; or "" */
	enum verdict verdict; /* of a change */
};

struct flame_top {
	struct flame_top_row heading;
	struct flame_top_row rows[FLAME_TOP_ROWS];
	size_t count;
};

/* The functions with the most time of their own, or the first changes beyond noise. */
int flame_top_find(const struct view *view, struct flame_top *top);
