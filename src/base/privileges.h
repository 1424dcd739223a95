/* What every process that handles untrusted input does first. */
#pragma once

/*
 * Becomes the user nobody, for good, without a capability or a way to gain one. A user who may not
 * become nobody stays who they are.
 */
int privileges_drop(void);
