/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Ruby's chain: an array of control frames, which grows down from the end of its fiber's stack of
 * values. A flag marks the frame at which each call of vm_exec began. Methods written in C are left
 * to the native stack.
 */
#pragma once

#include "parts.h"

/* In an execution context. */
#define RUBY_STACK 0
#define RUBY_STACK_WORDS 8
#define RUBY_TOP 16
#define RUBY_CONTEXT_SIZE 24
#define RUBY_MAX_STACK_WORDS (1 << 28)

/* In a frame, and in the flags that its environment begins with. */
#define RUBY_PC 0
#define RUBY_ISEQ 16
#define RUBY_ENVIRONMENT 32
#define RUBY_FRAME_HEAD 40
#define RUBY_FINISH 0x20
#define RUBY_C_FRAME 0x80
#define RUBY_MAGIC 0x7fff0001
#define RUBY_MAGIC_METHOD 0x11110001
#define RUBY_MAGIC_DUMMY 0x79990001

/* In an iseq, and in its body. */
#define RUBY_BODY 16
#define RUBY_KIND 0
#define RUBY_KIND_METHOD 1
#define RUBY_CODE_WORDS 4
#define RUBY_CODE 8
#define RUBY_PATHS 64
#define RUBY_LABEL 80
#define RUBY_FIRST_LINE 88
#define RUBY_BODY_SIZE 152
/* From the layout's `lines`. */
#define RUBY_LINE_COUNT 16
#define RUBY_LINE_INDEX 24
#define RUBY_LINE_SIZE 12

/* The index has a head for the first positions, and then a block for each run of them. */
#define RUBY_INDEX_HEAD 48
#define RUBY_HEAD_POSITIONS 54
#define RUBY_INDEX_BLOCK 80
#define RUBY_BLOCK_POSITIONS 512

/* In any object. */
#define RUBY_OBJECT_SIZE 40
#define RUBY_TYPE 0x1f
#define RUBY_IS_STRING 0x05
#define RUBY_IS_ARRAY 0x07
#define RUBY_ISEQ_TYPE 0xf01f
#define RUBY_IS_ISEQ 0x701a
#define RUBY_STRING_IS_APART 0x2000
#define RUBY_STRING_LENGTH 16
#define RUBY_STRING_TEXT 24
#define RUBY_ARRAY_IS_EMBEDDED 0x2000
#define RUBY_ARRAY_EMBEDDED 16
#define RUBY_ARRAY_ITEMS 32

/*
 * The YJIT of 3.1, which is only for x86-64, publishes a frame and then fills it. Meanwhile it is
 * whatever last lay there, and nothing in it tells. These instructions publish one, and the bytes
 * after them that fill it have no branch. Each is written with its first byte highest.
 */
#define YJIT_PUSHES_METHOD 0x83ed404d896c2410 /* sub $64,%r13; mov %r13,16(%r12) */
#define YJIT_PUSHES_C_FRAME 0x49836c241040    /* subq $64,16(%r12) */
#define YJIT_FILLS_FRAME 48

INLINE __u64 ruby_is_pushing(struct chain *chain, __u64 unused)
{
	const __u64 size = sizeof(__u64) + YJIT_FILLS_FRAME - 1;
	__u64 last = 0;

	(void)unused;
	if (!chain_read(chain, chain->spare, size, chain->pc - size))
		return false;
#pragma GCC unroll 1
	for (__u64 i = 0; i < size; i++) {
		last = last << 8 | ((const __u8 *)chain->spare)[i];
		if (i >= 7 &&
		    (last == YJIT_PUSHES_METHOD || last << 16 >> 16 == YJIT_PUSHES_C_FRAME))
			return true;
	}
	return false;
}

INLINE bool ruby_is_3_1(const struct chain *chain)
{
	return chain->layout.major == 3 && chain->layout.minor == 1;
}

/* Begins at what may be this thread's execution context. */
INLINE bool ruby_begin(struct chain *chain, __u64 context)
{
	if (!chain_read(chain, chain->spare, RUBY_CONTEXT_SIZE, context))
		return false;

	__u64 stack = field64(chain->spare, RUBY_STACK);
	__u64 words = field64(chain->spare, RUBY_STACK_WORDS);
	__u64 frame_size = chain->layout.ruby.frame_size;

	chain->frame = field64(chain->spare, RUBY_TOP);
	chain->bound = stack + 8 * words;
	if (!stack || !frame_size || words >= RUBY_MAX_STACK_WORDS ||
	    chain->frame - stack >= 8 * words || (chain->bound - chain->frame) % frame_size)
		return false;
	if (!HAS_LINK_REGISTER && ruby_is_3_1(chain) && CHAIN_CALL(ruby_is_pushing, chain, 0))
		chain->frame += frame_size;
	return true;
}

INLINE bool ruby_read_object(struct chain *chain, __u64 object, __u64 type)
{
	return chain_read(chain, chain->spare, RUBY_OBJECT_SIZE, object) &&
	       (chain->spare[0] & RUBY_TYPE) == type;
}

INLINE bool ruby_add_string(struct chain *chain, enum piece piece, __u64 string)
{
	if (!ruby_read_object(chain, string, RUBY_IS_STRING))
		return false;

	__u64 flags = chain->spare[0], length = field64(chain->spare, RUBY_STRING_LENGTH);
	__u64 text = field64(chain->spare, RUBY_STRING_TEXT);

	if (!(flags & RUBY_STRING_IS_APART)) {
		text = string + chain->layout.ruby.embedded;
		if (chain->layout.ruby.embedded == RUBY_STRING_LENGTH)
			length = flags >> 14 & 31;
	}
	return description_add(chain, piece, text, length, 0);
}

/* A path is a string, or a pair of it and the real path. */
INLINE __u64 ruby_path(struct chain *chain)
{
	__u64 path = field64(chain->object, RUBY_PATHS);

	if (!ruby_read_object(chain, path, RUBY_IS_ARRAY))
		return path;
	return chain->spare[0] & RUBY_ARRAY_IS_EMBEDDED
		       ? field64(chain->spare, RUBY_ARRAY_EMBEDDED)
		       : chain_word(chain, field64(chain->spare, RUBY_ARRAY_ITEMS));
}

INLINE __u64 ruby_index_size(__u64 positions)
{
	if (positions <= RUBY_HEAD_POSITIONS)
		return (positions + 8) / 9 * 8;
	return RUBY_INDEX_HEAD + (positions - RUBY_HEAD_POSITIONS + RUBY_BLOCK_POSITIONS - 1) /
					 RUBY_BLOCK_POSITIONS * RUBY_INDEX_BLOCK;
}

INLINE __u64 ruby_describe(struct chain *chain, __u64 unused)
{
	const __u64 *body = chain->object;
	__u8 lines = chain->layout.ruby.lines;
	__u64 index = field64(body, lines + RUBY_LINE_INDEX);
	bool is_tagged = ruby_is_3_1(chain);

	(void)unused;
	description_begin(chain, field32(body, RUBY_FIRST_LINE) >> is_tagged);
	return ruby_add_string(chain, PIECE_NAME, field64(body, RUBY_LABEL)) &&
	       ruby_add_string(chain, PIECE_FILE, ruby_path(chain)) &&
	       description_add(chain, PIECE_LINES, field64(body, lines),
			       (__u64)field32(body, lines + RUBY_LINE_COUNT) * RUBY_LINE_SIZE, 0) &&
	       (!index || description_add(chain, PIECE_LINE_INDEX, index,
					  ruby_index_size(field32(body, RUBY_CODE_WORDS)), 0));
}

/* Reads an iseq's body into `object`. The label's slot may be reused too, so its text counts. */
INLINE __u64 ruby_read_iseq(struct chain *chain, __u64 iseq)
{
	const __u64 *body = chain->object;

	if (!chain_read(chain, chain->spare, RUBY_BODY + 8, iseq) ||
	    (chain->spare[0] & RUBY_ISEQ_TYPE) != RUBY_IS_ISEQ)
		return false;

	__u64 address = field64(chain->spare, RUBY_BODY);

	if (!chain_read(chain, chain->object, RUBY_BODY_SIZE, address) ||
	    !ruby_read_object(chain, field64(body, RUBY_LABEL), RUBY_IS_STRING))
		return false;

	__u64 hash = mix(mix(chain->spare[2], chain->spare[3]), chain->spare[4]);

	hash = mix(mix(hash, field64(body, RUBY_PATHS)), field64(body, RUBY_CODE));
	hash = mix(mix(hash, field32(body, RUBY_FIRST_LINE)), field32(body, RUBY_CODE_WORDS));
	chain_identify(chain, address, hash);
	chain->code = iseq;
	if (chain_wants_description(chain) && CHAIN_CALL(ruby_describe, chain, 0))
		chain_send_description(chain);
	return true;
}

/* The pc is past its instruction. YJIT writes it only for a call, so a leaf's may be anything. */
INLINE __u32 ruby_position(const struct chain *chain, __u64 pc)
{
	__u64 position = (pc - field64(chain->object, RUBY_CODE)) / 8 - 1;

	return position < field32(chain->object, RUBY_CODE_WORDS) ? position : 0;
}

INLINE __u64 ruby_step(struct chain *chain, __u64 unused)
{
	(void)unused;
	if (chain->frame >= chain->bound)
		return CHAIN_WHOLE;

	const __u64 *frame = chain_frame(chain, RUBY_FRAME_HEAD);
	__u64 flags = frame ? chain_word(chain, field64(frame, RUBY_ENVIRONMENT)) : 0;

	if (!frame || !(flags & 1))
		return CHAIN_TORN;
	chain->last_frame = chain->frame;
	chain->frame += chain->layout.ruby.frame_size;
	if (flags & RUBY_C_FRAME || (flags & RUBY_MAGIC) == RUBY_MAGIC_DUMMY)
		return CHAIN_ON;

	__u64 iseq = field64(frame, RUBY_ISEQ);

	if (!iseq || (iseq != chain->code && !CHAIN_CALL(ruby_read_iseq, chain, iseq)))
		return CHAIN_TORN;
	/* Nothing binds the interpreter's compiler to publish a frame last, either. */
	if (!chain->length && ((flags & RUBY_MAGIC) == RUBY_MAGIC_METHOD) !=
				      (field32(chain->object, RUBY_KIND) == RUBY_KIND_METHOD))
		return CHAIN_TORN;

	enum chain_stop stop = chain_push(chain, ruby_position(chain, field64(frame, RUBY_PC)));

	if (!stop && flags & RUBY_FINISH)
		chain_anchor(chain, ANCHOR_COUNTED);
	return stop;
}
