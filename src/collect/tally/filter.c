#include "collect/tally/filter.h"

#include <fnmatch.h>

#include "base/text.h"
#include "profile/filter.h"

static bool process_matches(const char *glob, const char *name)
{
	/* The kernel cuts names short, and people give them whole. */
	return fnmatch(glob, name, 0) == 0 ||
	       (strlen(name) == COMM_SIZE - 1 && text_after(glob, name));
}

static bool has_process(const struct stack_filter *filter, const struct stack *stack)
{
	for (size_t i = 0; i < filter->process_count; i++)
		if (process_matches(filter->processes[i], stack->event->sample.process))
			return true;
	return filter->process_count == 0;
}

static bool has_module(const struct stack_filter *filter, const struct stack *stack)
{
	for (size_t i = 0; i < filter->module_count; i++)
		for (size_t j = 0; j < stack->depth; j++)
			if ((!j || stack->frames[j].module != stack->frames[j - 1].module) &&
			    module_is_called(stack->frames[j].module->path, filter->modules[i]))
				return true;
	return filter->module_count == 0;
}

bool stack_filter_keeps(const struct stack_filter *filter, const struct stack *stack)
{
	return has_process(filter, stack) && has_module(filter, stack);
}
