/*
 * The module of the code that one process generates. Its places are run-time addresses, which no
 * profile shows. Its names come from the runtime's jitdump or else its perf map. A JVM writes that
 * only as it exits, so who the process was, and which /tmp it had, is learnt at the start and kept
 * until shortly after its end.
 */
#pragma once

#include "host/image/name_source.h"

/*
 * A reference to a new module; or NULL, if too many are open. `live` says that the pid is of a
 * process on this host, and `born` is no later than its start, or when it was first heard of.
 */
struct module *jit_module_new(struct modules *registry, uint32_t pid, bool live, uint64_t born);
/* Notes a mapping by which the runtime announces its jitdump. */
void jit_module_add_dump(struct module *module, const struct locator *locator,
			 const struct file_id *file, const char *path);
/* The process has ended. Its names are read once more, and are then final. */
void jit_module_end(struct module *module);

/* Finds the runtime's list of code. The caller keeps the module alive. */
void jit_module_find_list(struct module *module, source_handler *handler);
/* The list has been deleted, so a new one may take its place. */
void jit_module_list_deleted(struct module *module);
bool jit_module_has_list(const struct module *module);

/* These two accept any module. */
void jit_module_expire(struct module *module, uint64_t now);
void jit_module_release(struct module *module);
