/* A process as the maker of its own code. See module/jit.h. */
#pragma once

#include "host/process/process.h"

/* The module of the code that the process has generated, borrowed. Never NULL. */
struct module *process_jit_module(struct process *process);
/* Looks at a new mapping for signs of a JIT, while the process can still be asked about it. */
void process_watch_for_jit(struct process *process, const struct mapping *mapping);
bool path_is_jitdump(const char *path);
