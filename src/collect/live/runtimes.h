/* The language runtimes whose functions may lack names, and what to do about it. */
#pragma once

#include "base/macros.h"

struct language_runtime {
	const char *name;
	const char *files[5]; /* patterns for its executable or library */
	bool interprets;      /* it has no generated code to name, only its chain */
	const char *remedy;
};

/* The runtime that an executable or a library belongs to, or NULL. */
const struct language_runtime *runtime_of_file(const char *path);
/* For generated code of any other. */
extern const struct language_runtime unknown_runtime;

struct profile;

/* Prints a line for each runtime whose code in the profile mostly lacks names. */
void runtimes_print_advice(const struct profile *profile, FILE *out);
