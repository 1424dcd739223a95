/*
 * A function without a name is known by its address, which the next build changes. So to compare
 * two builds of a module, all such functions of it are taken as one, "module+0x?".
 */
#pragma once

#include <limits.h>

#include "profile/stored.h"

/* Starts zeroed. */
struct rebuilds {
	struct intern modules; /* the names of all that have unnamed functions */
	ARRAY(struct rebuilt) known;
	char name[NAME_MAX + sizeof("+0x?")];
};

/* Returns 0 or -ENOMEM. */
int rebuilds_find(struct rebuilds *rebuilds, const struct profile *const sides[2]);
/* A merge's `rename`, whose context is a struct rebuilds. */
const char *rebuilds_rename(void *context, const char *name, const char *raw);
void rebuilds_release(struct rebuilds *rebuilds);
