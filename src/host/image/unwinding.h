/*
 * What a walk needs of a module. The first two return WALK_ON, STOP_TABLE_PENDING to a caller who
 * should wait in the module's `waiters` and ask again, or the reason why there is no answer.
 */
#pragma once

#include "bpf/walk_state.h"
#include "host/image/module.h"

enum stop module_rule(struct module *module, uint64_t offset, struct rule *ret);
/* Eight bytes of code, for checking a frame-pointer guess. */
enum stop module_code(struct module *module, uint64_t offset, uint64_t *ret);

/* The image whose table has the module's rules; NULL while that is not known. */
struct image *module_table_image(const struct module *module);
/* Whether the module has no table and, for now, will get none. */
bool module_table_failed(const struct module *module);

/*
 * Has the code at an offset followed, if its rule is RULE_UNREAD. Returns true to a caller who
 * should wait, and false if that cannot be done for now.
 */
bool module_derive(struct module *module, uint64_t offset);

void module_code_release(struct module *module);
