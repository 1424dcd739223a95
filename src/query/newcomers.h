/* Tells a new function that adds work from one that only has a new name for old work. */
#pragma once

#include "profile/comparison.h"

/*
 * Says for each row whether it is new, but took over from others with no more growth than `limit`.
 * The caller frees the array. NULL means that memory ran out.
 */
bool *newcomers_excuse(const struct comparison *comparison, double limit);
