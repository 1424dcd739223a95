/* The source of chosen functions, with the samples of each line. */
#pragma once

#include "format/grid.h"
#include "profile/breakdown.h"

struct annotated_line {
	uint32_t number;
	uint32_t text; /* in the annotation's `texts` */
	struct amount self;
	struct amount total;
};

/* One that has lines in several files is there once for each. */
struct annotated_function {
	const char *name;
	const char *file;
	struct amount self;
	size_t first_line;
	size_t line_count;
};

/* Starts zeroed, and borrows the profile. */
struct annotation {
	const struct profile *profile;
	ARRAY(struct annotated_function) functions; /* the largest self first */
	ARRAY(struct annotated_line) lines;
	struct intern texts;
};

struct annotation_options {
	const regex_t *functions;
	const char *folder; /* where sources are, if not at their recorded paths; or NULL */
	size_t limit;	    /* of functions; or 0 */
};

/* Logs why it fails. A source that cannot be read is a warning, and its lines have no text. */
int annotation_build(struct annotation *annotation, const struct profile *profile,
		     const struct annotation_options *options);
int annotation_write(const struct annotation *annotation, enum grid_style style, FILE *out);
void annotation_release(struct annotation *annotation);
