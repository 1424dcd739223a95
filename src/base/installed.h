/* The program and the libraries find each other by relative paths, so that a prefix can move. */
#pragma once

#include "base/macros.h"

/* These give a whole path, which the caller frees, or NULL. All also look in a build's folder. */
char *installed_library(const char *name);
char *installed_program(const char *library_path);
char *installed_helper(const char *name);
char *installed_helper_of(const char *program, const char *name);
