/*
 * A file or a pipe that a profile is read from, and what a reader of one kind of content is given.
 * The table of readers is in format.c.
 */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#define INPUT_HEAD_SIZE (4 * KIB)
/* The most that is read into memory, before or after gunzip. Readers that stream have no limit. */
#define INPUT_MAX_SIZE (256 * MIB)

struct input {
	const char *name;    /* for messages */
	struct buffer bytes; /* the beginning, already read; all of it if it was in gzip */
	int fd;		     /* the rest, or -1 when there is none */
	bool is_decoded;     /* `bytes` is all of it, as UTF-8 */
	bool optional;	     /* its failure is a warning: one window among many */

	/*
	 * For a reader whose samples each have a time. It leaves out those outside [from, to), in
	 * wall time, and if `step` is not 0 delivers a profile for each multiple of it.
	 */
	uint64_t from;
	uint64_t to;
	uint64_t step;
	const char *event; /* whose samples are wanted, if there are several; or NULL */
	const struct recording_choices *recording; /* for the reader of perf.data */

	/* Takes what was read, once or piece by piece, and only borrows it. Logs failures. */
	int (*deliver)(struct input *input, const struct profile *profile);
};

struct input_reader {
	const char *name;
	/* `head` is at least the first INPUT_HEAD_SIZE bytes, unless there are fewer. */
	bool (*recognise)(const uint8_t *head, size_t size);
	/* Returns 0, or a negative errno after input_error(). */
	int (*read)(struct input *input);
	bool is_text; /* it is asked after the others, and its `head` is the whole text, in UTF-8 */
};

/* Opens `path`, or standard input for "-", and reads its head. Close it also after a failure. */
int input_open(struct input *input, const char *path);
/* Reads the rest into input->bytes. */
int input_read_all(struct input *input);
/* The same, and leaves it as text_decode() does. */
int input_read_text(struct input *input);
void input_close(struct input *input);

/* Logs "NAME: CAUSE" and returns `error`, a negative errno whose text %m gives. */
int input_error(const struct input *input, int error, const char *format, ...) PRINTF(3);
