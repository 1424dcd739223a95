/* Which finished stacks are kept. The rest are counted as `filtered`. */
#pragma once

#include "collect/stack/stack.h"

/* A stack must match some glob of each list that has any. The strings are borrowed. */
struct stack_filter {
	const char *const *processes;
	size_t process_count;
	const char *const *modules; /* a path, or a file's name with or without its version */
	size_t module_count;
};

bool stack_filter_keeps(const struct stack_filter *filter, const struct stack *stack);
