/*
 * The names of a module's sampled places. They are asked for in batches, soon after they are first
 * sampled and while the file is still within reach, and kept, so that a quiet window opens no file.
 */
#pragma once

#include "module/registry.h"
#include "symbol/symbols.h"

/* Returns true if the answer for a place is here. If not, it will be asked for. */
bool module_name_want(struct module *module, uint64_t place);
/* Without an answer, gives no lines. The strings last until control returns to the event loop. */
void module_name(struct module *module, uint64_t place, struct symbol_answer *ret);

/* Asks for what is wanted. */
void module_ask_names(struct module *module);
void modules_ask_names(struct modules *registry);
/* Keeps all names within their budget, by forgetting those of the least recently sampled modules.
 */
void modules_trim_names(struct modules *registry);
void module_names_release(struct module *module);
