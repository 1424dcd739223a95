/*
 * The functions of managed code come and go without notice, so what is known of them is kept in two
 * volumes. When the newer is done, the older is dropped and another begun, and whatever is still
 * being sampled is learnt again. Names lie in a volume's modules, which last while a tally needs
 * them. This is the part that every kind of volume has; a zeroed one is empty.
 */
#pragma once

#include "host/image/module.h"
#include "runtime/interpreter.h"

struct volume {
	struct module *modules[LANGUAGES]; /* each a reference, or NULL */
	uint64_t begun_at;
};

struct volume_limits {
	size_t bytes;
	uint64_t shortest; /* tallies keep the names of earlier volumes, so this bounds those too */
	uint64_t longest;  /* one that is still growing by then most likely holds what has gone */
};

enum volume_state {
	VOLUME_OPEN,
	VOLUME_FULL, /* but too young to give way */
	VOLUME_DONE,
};

/* Before something is added. `own_bytes` are those that the kind of volume keeps beside it. */
enum volume_state volume_state(struct volume *volume, const struct volume_limits *limits,
			       size_t own_bytes, uint64_t now);
/* Borrowed, and made if need be; or NULL. */
struct module *volume_module(struct volume *volume, struct modules *modules,
			     enum language language);
void volume_release(struct volume *volume);
