/* The files that a command's profile goes to, each in its own format. */
#pragma once

#include "base/array.h"
#include "base/file.h"
#include "format/format.h"
#include "profile/waits.h"

struct outputs {
	ARRAY(const char *) paths; /* "-" is standard output */
	const char *format;	   /* for paths without a known ending; or NULL */
	bool is_private;	   /* keep the files from other users */
	bool may_capture;	   /* the command writes one capture, by itself, while it samples */
};

/* The format of one of the paths, or NULL. */
const struct format *outputs_format(const struct outputs *outputs, const char *path);
/* Whether one is a timeline. Each must have a format. */
bool outputs_need_times(const struct outputs *outputs);
bool outputs_is_capture(const struct outputs *outputs, const char *path);
/* The first of the paths that is for a capture, or NULL. */
const char *outputs_capture(const struct outputs *outputs);
/*
 * Writes every one that it can, each atomically, and logs those that it cannot. A format that holds
 * one kind of time gets the chosen one.
 */
int outputs_write(const struct outputs *outputs, const struct profile *profile,
		  struct time_choice time);
/* The same for a view. Without a limit of its own, a terminal gets a screenful of a table. */
int outputs_show(const struct outputs *outputs, const struct view *view);
/* The enum grid_style of the only output; or -EINVAL if there are more, or it is no table. */
int outputs_style(const struct outputs *outputs);
void outputs_release(struct outputs *outputs);

/* These two do the same for one file of any content, and log. `write` gives a negative errno. */
int output_check(const char *path);
int output_write(const char *path, bool is_private, int (*write)(const void *content, FILE *out),
		 const void *content);

/* For content that comes bit by bit, through draft->stream. These log too. */
int output_open(struct draft *draft, const char *path, bool is_private);
int output_commit(struct draft *draft, const char *path);
