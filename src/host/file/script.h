/* Which word of a command line is the script, by the options of each interpreter. */
#pragma once

#include "base/macros.h"

/*
 * `arguments` are words that each end with a NUL, as in /proc/PID/cmdline, and may be cut short.
 * Gives one of them, or NULL: also after any option that is not known, since what follows that
 * could be a secret.
 */
const char *script_in(const char *arguments, size_t size);
