/*
 * The names of a module's sampled places. They are asked for in batches, soon after they are first
 * sampled and while the file is still within reach, and kept, so that a quiet window opens no file.
 * An answer that may be out of date is asked for again, and serves until the new one is here.
 */
#pragma once

#include "binary/symbol/symbols.h"
#include "host/image/registry.h"

/* Notes that a place has been sampled, for the first time in some seconds. */
void module_name_sampled(struct module *module, uint64_t place);
/* Returns true if the best answer for a place is here. If not, it will be asked for. */
bool module_name_want(struct module *module, uint64_t place);
/*
 * Without an answer, a place in a file has no lines, and any other is `[kernel]` or `[jit]`. The
 * strings last until control returns to the event loop.
 */
void module_name(struct module *module, uint64_t place, struct symbol_answer *ret);

static inline bool module_is_named_later(const struct module *module)
{
	return module->kind == FRAME_NATIVE && module->registry->config.naming.later;
}

/* Asks for what is wanted. */
void module_ask_names(struct module *module);
/* Returns true if some places were settled at once, so that no reply will announce them. */
bool modules_ask_names(struct modules *registry);
/* Wants every place again. */
void module_names_refresh(struct module *module);
/* A profile is about to be taken, and code may have been generated or loaded since the last. */
void modules_doubt_names(struct modules *registry);

/* Keeps all names within their budget, by forgetting those of the least recently sampled. */
void modules_trim_names(struct modules *registry);
void module_names_release(struct module *module);
