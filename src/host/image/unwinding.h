/*
 * What a walk needs of a module. The first two return WALK_ON, STOP_TABLE_PENDING to a caller who
 * should wait in the module's `waiters` and ask again, or the reason why there is no answer.
 */
#pragma once

#include "host/image/registry.h"

enum stop module_rule(struct module *module, uint64_t offset, struct rule *ret);
/* Eight bytes of code, for checking a frame-pointer guess. */
enum stop module_code(struct module *module, uint64_t offset, uint64_t *ret);

/* Whether the module has no table and, for now, will get none. */
bool module_table_failed(const struct module *module);
/* The file is within reach again, so a table that failed for want of it may be tried at once. */
void module_table_forgive(struct module *module);

/* A table is stored once. The sampler moves it into the kernel's memory, and out again. */
void module_table_move_in(struct module *module, void *kernel_memory);
void module_table_move_out(struct module *module);

void module_unwinding_release(struct module *module);
