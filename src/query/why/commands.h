/* The command lines that show more of an answer, ready for a shell. */
#pragma once

#include "query/why/answer.h"

/* Starts zeroed. */
struct commands {
	char *lines[3];
	size_t count;
};

/* `names_folder` is false if it is the one that they read anyway. Returns 0 or -ENOMEM. */
int commands_make(struct commands *commands, const struct answer *answer, bool names_folder);
void commands_release(struct commands *commands);
