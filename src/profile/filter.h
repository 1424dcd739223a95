/* Chooses samples by their labels and by what is on their stacks. */
#pragma once

#include <regex.h>

#include "profile/stored.h"

/* LABEL_SERVICE falls back to the process. An empty glob is for samples without the label. */
struct label_rule {
	const char *key;
	const char *glob; /* which a number matches by its decimal text; or NULL, for this range: */
	int64_t first;
	int64_t last;
};

/*
 * A zeroed filter keeps everything. It borrows all that it points to. A sample must meet every
 * condition, but only one of the rules that share a key, and only one of the modules.
 */
struct filter {
	const struct label_rule *rules;
	size_t rule_count;
	const char *const *modules; /* the stack passes through one of these */
	size_t module_count;
	const regex_t *focus;  /* some function's name matches */
	const regex_t *ignore; /* none does */
	/* Of these two, which may be NULL, only the rules count. */
	const struct filter *also;   /* the sample meets them too */
	const struct filter *except; /* it does not meet these */
};

/*
 * Whether the file at `path` is the module that a user called `name`: its path or its file name,
 * as text or as a glob, or that name without its endings ("libc" or "libc.so" for libc.so.6).
 */
bool module_is_called(const char *path, const char *name);
/* Whether the mapping is one of the filter's modules, or the filter names none. */
bool filter_covers(const struct filter *filter, const struct profile *profile, uint32_t mapping);
/* Whether the filter has nothing but rules for pids and for process names. */
bool filter_is_of_processes(const struct filter *filter);
/* Whether a process meets the rules of those two kinds. */
bool filter_admits_process(const struct filter *filter, int64_t pid, const char *name);
/* Says for each of the profile's samples whether it is kept. The caller frees the array. */
bool *filter_apply(const struct filter *filter, const struct profile *profile);
