/*
 * The names of a module's sampled places. They are asked for in batches, and kept, so that a quiet
 * window opens no file. Those that need the file are asked for soon, while it is within reach; the
 * others wait for a profile. An answer that may be out of date is asked for again, and serves until
 * the new one is here.
 */
#pragma once

#include "host/image/module.h"

/* Notes that a place has been sampled, for the first time in some seconds. */
void module_name_sampled(struct module *module, uint64_t place);
/* Returns true if the best answer for a place is here. If not, it will be asked for. */
bool module_name_want(struct module *module, uint64_t place);
/*
 * Without an answer, a place in a file has no lines, and any other has its runtime's placeholder.
 * The strings last until control returns to the event loop.
 */
void module_name(struct module *module, uint64_t place, struct symbol_answer *ret);

/* Asks for what is wanted. */
void module_ask_names(struct module *module);
/* The same, unless all of it can wait. */
void module_ask_names_if_due(struct module *module);
/* Returns true if some places were settled at once, so that no reply will announce them. */
bool modules_ask_names(struct modules *registry);
/* Whether names that may have been left for a profile are on their way. They need no parser. */
static inline bool modules_await_late_names(const struct modules *registry)
{
	return registry->parts_awaited || registry->kernel->names->in_batch;
}

/* A profile is about to be taken, and code may have been generated or loaded since the last. */
void modules_doubt_names(struct modules *registry);
/*
 * Now and then, forgets the answers that can be had again and have not been needed lately. Those of
 * places that were sampled from `needed_since` on are kept.
 */
void modules_age_names(struct modules *registry, uint64_t needed_since);
