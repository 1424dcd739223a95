/*
 * Whether a module holds an interpreter. That is asked apart from its table, and ahead of it: until
 * the answer is here, samples lose frames that no copy of the stack can give back.
 */
#pragma once

#include "host/image/module.h"

/*
 * Returns true if `module->interpreter.facts` are all that can be known for now. If not, wait in
 * its `waiters`. `locator` is a mapping through which the file can be reached.
 */
bool module_recognise(struct module *module, const struct locator *locator);

/* Whether that has failed, for a reason that may pass. */
static inline bool module_awaits_recognition(const struct module *module)
{
	int error = module->interpreter.retry.error;

	return !module->interpreter.is_known && error && !error_is_of_reach(error);
}
