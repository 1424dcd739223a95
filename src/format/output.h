/* Where a command's profile goes: the -o and --format options, which may be repeated. */
#pragma once

#include "base/file.h"
#include "format/format.h"
#include "options/options.h"

struct outputs {
	string_list paths;  /* "-" is standard output */
	const char *format; /* for paths without a known ending; or NULL */
	bool is_private;    /* keep the files from other users */
	bool may_capture;   /* the command writes one capture, by itself, while it samples */
};

/* Fills a struct outputs. */
extern const struct cli_option output_options[];

/* The format of one of the paths, or NULL. */
const struct format *outputs_format(const struct outputs *outputs, const char *path);
/* The first of the paths that is for a capture, or NULL. */
const char *outputs_capture(const struct outputs *outputs);
/* Finds, before any work is done, what would stop the writing. Returns -1, or an exit status. */
int outputs_check(const struct command *command, const struct outputs *outputs);
/* Writes every one that it can, each atomically, and logs those that it cannot. */
int outputs_write(const struct outputs *outputs, const struct profile *profile);
void outputs_release(struct outputs *outputs);

/* These two do the same for one file of any content, and log. `write` gives a negative errno. */
int output_check(const char *path);
int output_write(const char *path, bool is_private, int (*write)(const void *content, FILE *out),
		 const void *content);

/* For content that comes bit by bit, through draft->stream. These log too. */
int output_open(struct draft *draft, const char *path, bool is_private);
int output_commit(struct draft *draft, const char *path);
