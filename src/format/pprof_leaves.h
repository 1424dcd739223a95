/* A quick way through many windows, for whoever needs only their labels and their own times. */
#pragma once

#include "base/buffer.h"

/*
 * Replaces a protocol buffer with a much smaller one that has the same values for each set of
 * labels. A stack is then one location, anywhere in its leaf's function, or empty if that function
 * has next to no samples. Waits, and stacks that are yet to be named, stay whole. A profile that is
 * not laid out as ours are is left as it is.
 */
void pprof_cut_to_leaves(struct buffer *profile);
