/* perf.data as an input of `report` and `diff`. */
#pragma once

#include "collect/perfdata/replay.h"
#include "format/input.h"

struct recording_choices {
	const char *event;
	const char *root;
	struct naming naming;
	bool with_times; /* of each sample */
};

/* The choices' naming, with the patience of a command that has no window to keep to. */
struct naming recording_naming(const struct recording_choices *choices);
/* The options that replay an open input, all but the callbacks. */
struct replay_options recording_replay_options(const struct input *input);
/* Ctrl-C is how `perf record -o - | pilotlight report -` is ended: perf then closes the pipe. */
void recording_outlast_writer(int fd);
/* Runs a replay to its end, on a loop of its own. */
int recording_replay(const struct replay_options *options);
/* Says so if the wall times are an estimate. */
void recording_explain_times(const struct perf_reader *reader);

/* An input_reader's `read`. */
int recording_read(struct input *input);
