/* Writes an answer. docs/analysis.md describes both forms. */
#pragma once

#include "query/why/commands.h"

struct telling {
	const struct answer *answer;
	const struct commands *commands;
};

/* These take a struct telling, as output_write() passes it. */
int tell_text(const void *content, FILE *out);
int tell_json(const void *content, FILE *out);
