/* A secret kept in a file. It is read at each use, so that it can be replaced while we run. */
#pragma once

#include "base/macros.h"

#define TOKEN_SIZE (8 * KIB)

struct token {
	char text[TOKEN_SIZE];
};

/* Space around it is left out. These return NULL, or what is wrong with the file. */
const char *token_read(int fd, struct token *ret);
const char *token_load(const char *path, struct token *ret);
/* The time that this takes says nothing of how much of the guess is right. */
bool token_matches(const struct token *token, const char *guess);
void token_wipe(struct token *token);
