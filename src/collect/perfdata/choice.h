/*
 * Whose samples are shown, when a recording has several counters. Those that count the same thing
 * on different kinds of core are shown together. A zeroed choice has not been made.
 */
#pragma once

#include "collect/perfdata/header.h"

struct counter_choice {
	const struct perf_counter *counter; /* the first of those that are shown */
	const char *wanted;		    /* by the user; or NULL */
	struct event_name name;		    /* of what they count */
	/* Unless the user has chosen, a counter gives way to an earlier one that has samples. */
	bool is_final;
};

/* Chooses by name or, given NULL, the first. Logs why it fails, with -ENOENT, under `source`. */
int counter_choice_make(struct counter_choice *choice, const struct perf_header *header,
			const char *wanted, const char *source);
/* Tells a choice that is not final of a sample. Returns whether other counters are now shown. */
bool counter_choice_reconsider(struct counter_choice *choice, const struct perf_header *header,
			       const struct perf_counter *sampled, bool is_first_sample);
/* Whether no counter comes before those that are shown. */
bool counter_choice_is_first(const struct counter_choice *choice, const struct perf_header *header);
/* Makes it final, and says what else there was. */
void counter_choice_settle(struct counter_choice *choice, const struct perf_header *header,
			   const char *source);
bool counter_choice_shows(const struct counter_choice *choice, const struct perf_counter *counter);
