/* Finds out which interpreter a file holds, if any, and puts that into words. */
#pragma once

#include "runtime/table.h"

/* Runs in a worker. */
void interpreter_recognise(struct binary *binary, struct interpreter_facts *ret);
/* Checks facts that came from a worker. */
bool interpreter_facts_valid(const struct interpreter_facts *facts);

/* Of any language but LANGUAGE_NONE. */
enum runtime_id language_runtime_id(enum language language);

static inline const struct interpreter_kind *interpreter_kind(enum language language)
{
	return runtime_table[language_runtime_id(language)]->interpreter;
}

/* Of any language; NULL unless it is a VM's. */
static inline const struct vm_kind *language_vm(enum language language)
{
	return language && language < LANGUAGES ? interpreter_kind(language)->vm : NULL;
}

struct interpreter_words interpreter_words(const struct interpreter_facts *facts);

/* Reads "all", "none" or a list such as "python,php" into a LANGUAGE_BIT for each. */
int languages_parse(const char *text, unsigned *ret);
