/* Folded stacks: a line for each stack, "process;root;...;leaf COUNT". */
#pragma once

#include "format/input.h"

#define FOLDED_KERNEL_SUFFIX "_[k]"
#define FOLDED_MAX_SIZE (2 * GIB) /* of an output */
#define FOLDED_FRACTION_UNIT "millionths"
#define MILLION 1000000

/* Counts are fractions that were read, else samples, else the main values. Lines are sorted. */
int folded_write(const struct profile *profile, FILE *out);

bool folded_recognise(const uint8_t *head, size_t size);
/* Gives a profile of samples/count and, if counts have fractions, of weight/millionths. */
int folded_read(struct input *input);
