/* Folded stacks: a line for each stack, "process;root;...;leaf COUNT". */
#pragma once

#include "profile/profile.h"

#define FOLDED_KERNEL_SUFFIX "_[k]"

/* Counts are samples if the profile has them, and otherwise its main values. Lines are sorted. */
int folded_write(const struct profile *profile, FILE *out);
