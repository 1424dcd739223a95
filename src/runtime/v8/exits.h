/*
 * Optimised code ends in exits, one for each place at which it can be left for the interpreter.
 * They have positions where the table of those fails: Maglev makes none before Node 26, and a frame
 * whose code has been given up returns into its exit.
 */
#pragma once

#include "runtime/v8/positions.h"

/* Returns false if no exit lies at an offset. `relocations` is an array of bytes. */
bool v8_exit_position(const struct v8_heap *heap, uint64_t relocations, uint64_t offset,
		      struct v8_position *ret);
/* The offset of the exit of the call that returns to an offset, in Maglev's code; or 0. */
uint64_t v8_exit_of_call(const struct v8_heap *heap, uint64_t safepoints, uint64_t offset);
