/* Where the functions without a name begin and end, by the file's call frame information. */
#pragma once

#include "base/text.h"
#include "binary/symbol/answer.h"
#include "binary/unwind/cfi.h"

/* Begins such a function's name, and is followed by its address. A module's name goes before. */
#define UNNAMED_PREFIX "+0x"
#define UNNAMED_SIZE sizeof(UNNAMED_PREFIX "0123456789abcdef")

/* Starts zeroed. */
struct unnamed {
	ARRAY(struct fde_entry) functions; /* in order */
	char name[UNNAMED_SIZE];
};

/* Returns 0 or -ENOMEM. */
int unnamed_read(struct unnamed *unnamed, const struct binary *binary);
/* Completes an answer that has no name, for the code at this offset in the file. */
void unnamed_find(struct unnamed *unnamed, uint64_t offset, struct symbol_answer *answer);

static inline bool answer_is_stand_in(const struct symbol_answer *answer)
{
	return answer->count == 1 && answer->lines[0].name &&
	       text_after(answer->lines[0].name, UNNAMED_PREFIX);
}
