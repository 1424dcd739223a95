/*
 * Chooses the names of a module that has an image. It starts with those of the image alone. Their
 * head says which debug file they want; each candidate gives other names, and the head of those
 * says whether it was of use. So with every head in the cache, nothing is parsed. When the
 * candidates run out, a debuginfod server is asked, in the background, and the search rests for
 * some minutes.
 */
#pragma once

#include "host/image/module.h"

/* These two are as struct supplier says. During a long search, the names so far serve. */
bool debug_files_prepare(struct module *module, void (*ready)(struct module *module));
bool debug_files_awaited(const struct module *module);

/* Whether the module's DWARF refers to a file that dwz made, which was not found. */
bool debug_files_lack_shared(const struct module *module, struct debug_link *ret);
/* Warns of that, once. */
void debug_files_explain(struct module *module);
void debug_files_release(struct module *module);
