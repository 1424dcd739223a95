/* Files of call counts: libpilotlight-count's own, and the funcount.txt of funtrace's funcount. */
#pragma once

#include "collect/count/calls.h"
#include "format/input.h"

/* Adds the counts in a file of count/counters.h, which may still be in use. Logs why it fails. */
int counters_add(struct calls *calls, struct input *input);

/* The two halves of a struct input_reader, for each. */
bool counters_recognise(const uint8_t *head, size_t size);
int counters_read(struct input *input);
bool funcount_recognise(const uint8_t *head, size_t size);
int funcount_read(struct input *input);

/* Delivers the profile of what `add` finds in the input. */
int calls_read(struct input *input, int (*add)(struct calls *calls, struct input *input));
