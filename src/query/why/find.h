/* Finds the time that stands out in a daemon's folder, and what was different then. */
#pragma once

#include "query/why/answer.h"

/* Logs why it fails. It borrows the options. */
int answer_find(struct answer *answer, const struct history_options *options);
void answer_release(struct answer *answer);
