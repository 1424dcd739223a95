/*
 * Finding a module's debug files. The worker says what it wants, the opener offers one candidate
 * at a time, and the worker judges each. When they run out, a debuginfod server is asked, in the
 * background. A search that finds nothing is not repeated for some minutes.
 */
#pragma once

#include "binary/symbol/debug_link.h"
#include "host/image/name_source.h"

/* The kinds of link that are worth following now, each as the bit 1 << kind. */
unsigned debug_files_sought(const struct module *module);
/* Starts a search, or goes on with it after a candidate. The caller keeps the module alive. */
void debug_files_find(struct module *module, const struct debug_link *link,
		      source_handler *handler);
/* The worker took the last candidate. Returns true if the module never had so much before. */
bool debug_files_accepted(struct module *module);
/* The worker gave no verdict on the last candidate. A file that does this twice is shunned. */
void debug_files_failed(struct module *module, int error);
void debug_files_end_search(struct module *module);

/* Asks the opener for one candidate, after `skip` paths. See REQUEST_DEBUG_FILE. */
int debug_files_ask(struct module *module, const struct debug_link *link, const char *origin,
		    uint64_t skip, reply_handler *handler, void *context);

/* Whether a profile should wait for a download. */
bool debug_files_awaited(const struct module *module);
void debug_files_release(struct module *module);
