/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * PHP's chain of zend_execute_data. A flag marks the frame at which each call of execute_ex began.
 * Built-in functions have frames too. An opcode holds its own line, so no table is needed.
 */
#pragma once

#include "parts.h"

/* A build by GCC keeps the current opcode in x28, or in r15. */
#define PHP_OPCODE_REGISTER (HAS_LINK_REGISTER ? 28 : 15)

/* In a frame. */
#define PHP_OPCODE 0
#define PHP_FUNCTION 24
#define PHP_CALL_FLAGS 40
#define PHP_PREVIOUS 48
#define PHP_FRAME_SIZE 56
#define PHP_CALL_TOP (1 << 17)
#define PHP_CALL_GENERATOR (1 << 24)

/* In a function. */
#define PHP_TYPE 0
#define PHP_NAME 8
#define PHP_CLASS 16
#define PHP_BUILT_IN_SIZE 24 /* as much of one as we need */
enum {
	PHP_BUILT_IN = 1,
	PHP_USER_FUNCTION = 2,
	PHP_EVAL_CODE = 4
};

#define PHP_CLASS_NAME 8
#define PHP_OPCODE_LINE 24
#define PHP_OPCODE_SIZE 32

/* In a string. */
#define PHP_STRING_TYPE 4
#define PHP_STRING_HASH 8
#define PHP_STRING_LENGTH 16
#define PHP_STRING_TEXT 24
#define PHP_IS_STRING 6

INLINE bool php_begin(struct chain *chain)
{
	chain->frame = chain_word(chain, chain->head.interpreter.root);
	return chain->frame;
}

INLINE bool php_is_built_in(const struct chain *chain)
{
	return field8(chain->object, PHP_TYPE) == PHP_BUILT_IN;
}

INLINE bool php_read_string(struct chain *chain, __u64 string)
{
	return chain_read(chain, chain->spare, PHP_STRING_TEXT, string) &&
	       (field8(chain->spare, PHP_STRING_TYPE) & 0xf) == PHP_IS_STRING;
}

INLINE bool php_add_string(struct chain *chain, enum piece piece, __u64 string)
{
	return !string || (php_read_string(chain, string) &&
			   description_add(chain, piece, string + PHP_STRING_TEXT,
					   field64(chain->spare, PHP_STRING_LENGTH), 0));
}

INLINE __u64 php_describe(struct chain *chain, __u64 unused)
{
	const struct php_layout *at = &chain->layout.php;
	__u64 class = field64(chain->object, PHP_CLASS);
	__u64 class_name = class ? chain_word(chain, class + PHP_CLASS_NAME) : 0;
	bool is_built_in = php_is_built_in(chain);

	(void)unused;
	description_begin(chain, is_built_in ? 0 : field32(chain->object, at->first_line));
	return (!class || class_name) &&
	       php_add_string(chain, PIECE_NAME, field64(chain->object, PHP_NAME)) &&
	       php_add_string(chain, PIECE_SCOPE, class_name) &&
	       php_add_string(chain, PIECE_FILE,
			      is_built_in ? 0 : field64(chain->object, at->file));
}

/*
 * Reads a function into `object`. Without opcache, each request makes its functions anew where the
 * last one had others. So the name itself tells them apart, or else the file's.
 */
INLINE __u64 php_read_function(struct chain *chain, __u64 function)
{
	const struct php_layout *at = &chain->layout.php;
	const __u64 *object = chain->object;

	/* A built-in one is shorter, and may end where its memory does. */
	if (!chain_read(chain, chain->object, (__u8)(at->first_line + 8), function) &&
	    !(chain_read(chain, chain->object, PHP_BUILT_IN_SIZE, function) &&
	      php_is_built_in(chain)))
		return false;

	__u8 type = field8(object, PHP_TYPE);
	__u64 name = field64(object, PHP_NAME), file = field64(object, at->file);
	__u64 hash = mix(name, field64(object, PHP_CLASS));

	if (type != PHP_BUILT_IN) {
		if ((type != PHP_USER_FUNCTION && type != PHP_EVAL_CODE) ||
		    !php_read_string(chain, name ?: file))
			return false;
		hash = mix(mix(hash, file), field64(object, at->first_line)); /* and the last */
		hash = mix(mix(hash, field64(chain->spare, PHP_STRING_HASH)),
			   field64(chain->spare, PHP_STRING_LENGTH));
	}
	chain_identify(chain, function, hash);
	if (chain_wants_description(chain) && CHAIN_CALL(php_describe, chain, 0))
		chain_send_description(chain);
	return true;
}

/* The leaf's opcode is saved only now and then, and not at all when its function begins. */
INLINE __u32 php_line(struct chain *chain, __u64 opcode)
{
	const struct php_layout *at = &chain->layout.php;
	__u64 start = field64(chain->object, at->opcodes);
	__u64 size = (__u64)field32(chain->object, at->opcode_count) * PHP_OPCODE_SIZE;

	if (!chain->length && chain->position_register - start < size)
		opcode = chain->position_register;
	if (opcode - start >= size || (opcode - start) % PHP_OPCODE_SIZE)
		return field32(chain->object, at->first_line);
	return chain_word(chain, opcode + PHP_OPCODE_LINE);
}

INLINE __u64 php_step(struct chain *chain, __u64 unused)
{
	(void)unused;
	if (!chain->frame)
		return CHAIN_WHOLE;

	const __u64 *frame = chain_frame(chain, PHP_FRAME_SIZE);

	if (!frame)
		return CHAIN_TORN;
	chain->last_frame = chain->frame;
	chain->frame = field64(frame, PHP_PREVIOUS);

	/* A generator becomes the current frame a moment before it has a caller. */
	if (!chain->frame && field32(frame, PHP_CALL_FLAGS) & PHP_CALL_GENERATOR)
		return CHAIN_TORN;

	__u64 function = field64(frame, PHP_FUNCTION);

	if (!function) /* a placeholder, as for `yield from` */
		return CHAIN_ON;
	if (function != chain->code && !CHAIN_CALL(php_read_function, chain, function))
		return CHAIN_TORN;
	/* A fiber begins with a nameless frame. Those before it are of another native stack. */
	if (php_is_built_in(chain) && !field64(chain->object, PHP_NAME))
		return chain->length ? CHAIN_WHOLE : CHAIN_ON;
	if (php_is_built_in(chain))
		return chain_push(chain, 0);

	enum chain_stop stop = chain_push(chain, php_line(chain, field64(frame, PHP_OPCODE)));

	if (!stop && field32(frame, PHP_CALL_FLAGS) & PHP_CALL_TOP)
		chain_anchor(chain, ANCHOR_COUNTED);
	return stop;
}
