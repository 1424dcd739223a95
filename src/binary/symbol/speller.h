/* Makes the names in answers readable. */
#pragma once

#include "binary/symbol/answer.h"
#include "binary/symbol/demangle.h"

/* A zeroed one gives short names. */
struct speller {
	enum demangle_style style;
	/* Neighbouring addresses share most of their functions, so each depth keeps its last. */
	struct spelling {
		struct buffer given; /* the style, the language and both names */
		struct buffer readable;
	} last[SYMBOLS_MAX_INLINED];
	struct buffer given;
	struct buffer room;
};

/* Each line has a linker's name, a name from the source, or both. They become as answer.h says. */
void speller_apply(struct speller *speller, struct symbol_answer *answer,
		   enum name_dialect dialect);
void speller_release(struct speller *speller);
