/* What every process that handles untrusted input does first. */
#pragma once

#include <sys/types.h>

/*
 * Becomes the user nobody, for good, without a capability or a way to gain one. A user who may not
 * become nobody stays who they are.
 */
int privileges_drop(void);
/* The same, for another user. */
int privileges_drop_to(uid_t user, gid_t group);
