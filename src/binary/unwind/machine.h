/* What the stubs need to know about instructions. Each machine's folder defines all of it. */
#pragma once

#include "base/reader.h"
#include "binary/unwind/rows.h"

/*
 * The size of the stub at an entry point, or 0. Many libraries give the start of their text as an
 * entry point, and nothing in the headers tells them from a loader.
 */
size_t machine_entry_stub_size(struct reader code);

#define MAX_PATTERNS 7
#define MARGIN 256 /* more than any pattern, with what is read around it */
#define ANY '?'	   /* in a pattern, after its first four bytes */

struct match {
	struct rows *rows;
	uint64_t address;
	const uint8_t *code; /* MARGIN bytes can be read on either side */
	size_t size;
};

struct pattern {
	const char *bytes;
	size_t size;
	void (*paint)(const struct match *match);
};

/* clang-format off */
#define PATTERN(bytes, paint) { bytes, sizeof(bytes) - 1, paint }
/* clang-format on */

/* Code in C libraries and in the vDSO that is known by its bytes. Spare ones are zeroed. */
extern const struct pattern machine_patterns[MAX_PATTERNS];

/* Paints [start, end), counted from the match, as a frame that holds nothing. */
void match_paint(const struct match *match, int start, size_t end, enum rule_kind kind);
