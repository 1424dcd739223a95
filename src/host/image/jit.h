/*
 * The module of the code that one process generates. Its places are run-time addresses, which no
 * profile shows. Its names come from the runtime's jitdump or else its perf map. A JVM writes that
 * only as it exits, so who the process was, and which /tmp it had, is learnt at the start and kept
 * until shortly after its end.
 */
#pragma once

#include "host/image/batch.h"

extern const struct supplier list_supplier;

/*
 * A reference to a new module; or NULL, if too many are open. `born` is no later than the start of
 * the process, or is when it was first heard of.
 */
struct module *jit_module_new(struct modules *registry, uint32_t pid, uint64_t born);
/* Notes a mapping by which the runtime announces its jitdump. */
void jit_module_add_dump(struct module *module, const struct locator *locator,
			 const struct file_id *file, const char *path);
/* The process has ended. Its names are read once more, and are then final. */
void jit_module_end(struct module *module);

bool jit_module_has_list(const struct module *module);

/* These two accept any module. */
void jit_module_expire(struct module *module, uint64_t now);
void jit_module_release(struct module *module);
