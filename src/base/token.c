#include "base/token.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const char *token_read(int fd, struct token *ret)
{
	CLEANUP(token_wipe) struct token file = { 0 };

	if (read(fd, file.text, sizeof(file.text) - 1) < 0)
		return strerror(errno);
	if (strlen(file.text) >= sizeof(file.text) - 2)
		return "it is too long to be a token";

	const char *start = text_after(file.text, BYTE_ORDER_MARK) ?: file.text;

	while (isspace((uint8_t)*start))
		start++;

	size_t length = strlen(start);

	while (length && isspace((uint8_t)start[length - 1]))
		length--;
	for (size_t i = 0; i < length; i++)
		if (iscntrl((uint8_t)start[i]))
			return "it must hold one line of text";
	if (!length)
		return "it is empty";
	*ret = (struct token){ 0 };
	memcpy(ret->text, start, length);
	return NULL;
}

const char *token_load(const char *path, struct token *ret)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? strerror(errno) : token_read(fd, ret);
}

bool token_matches(const struct token *token, const char *guess)
{
	size_t length = strnlen(guess, TOKEN_SIZE - 1);
	volatile uint8_t difference = 0;

	/* The NUL counts too, and the token is padded with more of them. */
	for (size_t i = 0; i <= length; i++)
		difference |= token->text[i] ^ guess[i];
	return !difference;
}

void token_wipe(struct token *token)
{
	explicit_bzero(token, sizeof(*token));
}
