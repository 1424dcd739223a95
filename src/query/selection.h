/* The samples that a user asks for, in words, and the filter that those words make. */
#pragma once

#include "profile/filter.h"

/* These all start zeroed, and borrow the texts that they are given. */

struct pattern {
	regex_t regex;
	const char *text; /* NULL until it is compiled */
};

struct selection {
	ARRAY(struct label_rule) rules;
	ARRAY(char *) keys; /* of those rules that own theirs */
	ARRAY(const char *) modules;
	struct pattern focus;
	struct pattern ignore;
};

/* These four return 0, -EINVAL or -ENOMEM. */
int pattern_compile(struct pattern *pattern, const char *text);
int selection_add_glob(struct selection *selection, const char *key, const char *glob);
/* "KEY=GLOB" */
int selection_add_label(struct selection *selection, const char *text);
/* "1,4-7" */
int selection_add_numbers(struct selection *selection, const char *key, const char *text);

/* NULL for a pattern that was not given. */
const regex_t *pattern_regex(const struct pattern *pattern);
/* It points into the selection, and is good until that changes. */
struct filter selection_filter(const struct selection *selection);

void pattern_release(struct pattern *pattern);
void selection_release(struct selection *selection);
