/*
 * The table of formats. An input's content chooses its reader, and a name or a file's ending
 * chooses a writer.
 */
#pragma once

#include "format/input.h"

struct view;

struct format {
	const char *name;	/* NULL if it is only read */
	const char *endings[3]; /* ends with NULL */
	const char *viewer;	/* the command that opens such a file, for the closing summary */
	/*
	 * Neither flushes nor closes `out`. Returns 0 or a negative errno: -E2BIG, before anything
	 * is written, if the profile is too large for the format. NULL for a capture.
	 */
	int (*write)(const struct profile *profile, FILE *out);
	/* The same, with choices. NULL for the formats that store a profile, and do not show it. */
	int (*show)(const struct view *view, FILE *out);
	struct input_reader reader; /* zeroed if it is only written */
	bool needs_times;	    /* of each sample: LABEL_TIME */
	bool stores_waits;	    /* beside CPU time; see profile/waits.h */
	bool stores_frames;	    /* that are not usually shown; see profile/frames.h */
};

/*
 * Reads an open input with the first reader that knows its content: one of `others`, which are for
 * inputs that take more than a codec, or else a format's. Logs why it fails.
 */
int format_read(struct input *input, const struct input_reader *others, size_t other_count);

/* These give NULL for an unknown name or ending. */
const struct format *format_by_name(const char *name);
const struct format *format_by_path(const char *path);
/* "pprof (.pb.gz, .pprof), folded (.folded)", for messages. */
const char *format_choices(void);

/* The `count` functions with the most time of their own, as a small table for a terminal. */
int format_top_functions(const struct profile *profile, size_t count, FILE *out);
