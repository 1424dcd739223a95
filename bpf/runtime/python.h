/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * CPython's chain. Up to 3.10 each frame has a native call of the evaluator to itself. From 3.11
 * one call runs many, and leaves a struct in its own native frame: a cframe, and from 3.12 also an
 * entry frame in the chain. Those are the anchors.
 */
#pragma once

#include "known_calls.h"

#define PYTHON_STATE_SIZE 184
#define PYTHON_FRAME_SIZE(minor) ((minor) < 11 ? 112 : 80)
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_EVALUATOR 3 /* or more */
#define PYTHON_IS_ENTRY 68	    /* in a frame of 3.11's */
#define PYTHON_CFRAME_TOP(minor) ((minor) == 11 ? 8 : 0)
#define PYTHON_CFRAME_PREVIOUS(minor) (PYTHON_CFRAME_TOP(minor) + 8)

/* From the end of an object's header. */
#define PYTHON_LENGTH 0
#define PYTHON_STRING_HASH 8
#define PYTHON_STRING_STATE 16
#define PYTHON_BYTES 16
#define PYTHON_TYPE_SIZE 16
#define PYTHON_TYPE_FLAGS 152

#define PYTHON_TYPE_IS_BYTES (1 << 27)
#define PYTHON_TYPE_IS_STRING (1 << 28)
#define PYTHON_STRING_WIDTH 7
#define PYTHON_STRING_COMPACT 8
#define PYTHON_STRING_ASCII 16

/* A thread's id is its pthread_self(): the thread pointer or, on arm64, a little below that. */
INLINE bool python_is_own_id(const struct chain *chain, __u64 id)
{
	return chain->thread_pointer - id < CHAIN_PAGE;
}

/* A cframe is published before it is filled, so it may lead to a frame that has returned. */
INLINE bool python_frame_is_freed(struct chain *chain, __u64 state)
{
	const __u64 *range = chain->spare;

	return chain_read(chain, chain->spare, 16, state + chain->layout.python.free_frames) &&
	       chain->frame - range[0] < range[1] - range[0];
}

/* Begins at what may be the state of this thread. One that runs nothing may have been freed. */
INLINE __u64 python_begin(struct chain *chain, __u64 state)
{
	const struct python_layout *at = &chain->layout.python;
	__u8 minor = chain->layout.minor;

	if (!chain_read(chain, chain->spare, PYTHON_STATE_SIZE, state) ||
	    !python_is_own_id(chain, field64(chain->spare, at->thread_id)))
		return false;
	chain->frame = field64(chain->spare, at->top);
	chain->bound = minor == 11 || minor == 12 ? chain->frame : 0;
	if (chain->bound)
		chain->frame = chain_word(chain, chain->bound + PYTHON_CFRAME_TOP(minor));
	chain->head.top_is_freed = chain->bound && python_frame_is_freed(chain, state);
	return chain->frame || (minor == 12 && chain->bound &&
				chain_word(chain, chain->bound + PYTHON_CFRAME_PREVIOUS(12)));
}

INLINE __u64 python_size_of(struct chain *chain, __u64 type)
{
	return chain_word(chain, type + chain->layout.python.object_size + PYTHON_TYPE_SIZE);
}

INLINE __u64 python_type_of(struct chain *chain, __u64 object)
{
	return chain_word(chain, object + chain->layout.python.object_size - 8);
}

/* Whether a row fits a thread's state. The sizes of two types all but name the version. */
INLINE __u64 python_fits(struct chain *chain, __u64 state)
{
	const struct python_layout *at = &chain->layout.python;

	if (!CHAIN_CALL(python_begin, chain, state) ||
	    (at->frame_size &&
	     python_size_of(chain, python_type_of(chain, chain->frame)) != at->frame_size))
		return false;

	__u64 code = chain_word(chain, chain->frame + at->code) & -8ULL;

	return python_size_of(chain, python_type_of(chain, code)) == at->code_size;
}

/* As python_begin(), in a process of which nothing is known. */
INLINE __u64 python_guess(struct chain *chain, __u64 state)
{
	if (!chain_read(chain, chain->object, PYTHON_STATE_SIZE, state))
		return false;
#pragma GCC unroll 1
	for (__u64 row = LAYOUT_NONE + 1; vm_layouts[row].language == LANGUAGE_PYTHON; row++)
		if (python_is_own_id(chain,
				     field64(chain->object, vm_layouts[row].python.thread_id)) &&
		    chain_use_layout(chain, row) && CHAIN_CALL(python_fits, chain, state))
			return true;
	return false;
}

/* Reads an object's header and three words more into `spare`, if its type has this flag. */
INLINE bool python_read_object(struct chain *chain, __u64 object, __u64 flag)
{
	__u8 header = chain->layout.python.object_size;

	return chain_read(chain, chain->spare, (__u8)(header + 24), object) &&
	       chain_word(chain, field64(chain->spare, header - 8) + header + PYTHON_TYPE_FLAGS) &
		       flag;
}

/* Reads the code's name or file into `spare`. Returns where its characters lie, or 0. */
INLINE __u64 python_read_string(struct chain *chain, __u64 piece, __u8 *ret_width)
{
	const struct python_layout *at = &chain->layout.python;
	__u64 string = field64(chain->object, piece == PIECE_NAME ? at->name : at->file);

	if (!python_read_object(chain, string, PYTHON_TYPE_IS_STRING))
		return 0;

	__u32 state = field32(chain->spare, at->object_size + PYTHON_STRING_STATE) >>
		      (at->kind_shift & 31);

	*ret_width = state & PYTHON_STRING_WIDTH;
	if (!(state & PYTHON_STRING_COMPACT)) /* a subclass of str */
		return chain_word(chain, string + at->compact_size);
	return string + (state & PYTHON_STRING_ASCII ? at->ascii_size : at->compact_size);
}

INLINE __u64 python_add_string(struct chain *chain, __u64 piece)
{
	__u8 width = 0;
	__u64 characters = python_read_string(chain, piece, &width);
	__u64 length = field64(chain->spare, chain->layout.python.object_size + PYTHON_LENGTH);

	return characters && description_add(chain, piece, characters, length * width, width);
}

/* As are "<module>", "<string>" and the like: code that is often run once, and then freed. */
INLINE __u64 python_is_bracketed(struct chain *chain, __u64 piece)
{
	__u8 width = 0;
	__u64 characters = python_read_string(chain, piece, &width);

	return !characters || (__u8)chain_word(chain, characters) == '<';
}

INLINE __u64 python_describe(struct chain *chain, __u64 unused)
{
	const struct python_layout *at = &chain->layout.python;
	__u64 lines = field64(chain->object, at->lines);

	(void)unused;
	description_begin(chain, field32(chain->object, at->first_line));
	return CHAIN_CALL(python_add_string, chain, PIECE_NAME) &&
	       CHAIN_CALL(python_add_string, chain, PIECE_FILE) &&
	       python_read_object(chain, lines, PYTHON_TYPE_IS_BYTES) &&
	       description_add(chain, PIECE_LINES, lines + at->object_size + PYTHON_BYTES,
			       field64(chain->spare, at->object_size + PYTHON_LENGTH), 0);
}

/*
 * Reads a code object into `object`. What exec() makes next lies at the same address, and so do its
 * strings. From 3.12 each has a number of its own; before that, the hash of its name must do.
 */
INLINE __u64 python_read_code(struct chain *chain, __u64 code)
{
	const struct python_layout *at = &chain->layout.python;
	const __u64 *object = chain->object;

	if (!chain_read(chain, chain->object, at->code_size, code))
		return false;

	__u64 type = field64(object, at->object_size - 8), name = field64(object, at->name);

	if (!type || (type != chain->code_type && python_size_of(chain, type) != at->code_size))
		return false;
	chain->code_type = type;

	__u64 hash = at->version ? field32(object, at->version)
				 : chain_word(chain, name + at->object_size + PYTHON_STRING_HASH);

	hash = mix(mix(hash, name), field64(object, at->file));
	hash = mix(mix(hash, field64(object, at->lines)), field32(object, at->first_line));
	chain_identify(chain, code, mix(hash, field64(object, at->object_size + PYTHON_LENGTH)));
	if (chain_wants_description(chain) && CHAIN_CALL(python_describe, chain, 0))
		chain_send_description(chain);
	return true;
}

/* Where the bytecode that a frame runs begins. Without the GIL, a thread may have its own copy. */
INLINE __u64 python_bytecode(struct chain *chain, const __u64 *frame)
{
	const struct python_layout *at = &chain->layout.python;
	__u64 index = at->copies ? field32(frame, at->copy_index) : 0;

	return index ? chain_word(chain, field64(chain->object, at->copies) + 8 + 8 * index)
		     : chain->code + at->code_size;
}

/* Leaves out what Python's own tracebacks do: shims, and frames that have yet to begin. */
INLINE enum chain_stop python_push(struct chain *chain, const __u64 *frame)
{
	const struct python_layout *at = &chain->layout.python;

	if (chain->layout.minor <= 10) {
		__s32 index = (__s32)field32(frame, at->position);

		return chain_push(chain, index < 0 ? 0 : index << (chain->layout.minor == 10));
	}

	__s64 position = (__s64)(field64(frame, at->position) - python_bytecode(chain, frame));
	__s64 size = 2 * (__s64)field32(chain->object, at->object_size + PYTHON_LENGTH);

	if (position < -2)
		return CHAIN_TORN;
	if (position < 2 * (__s64)field32(chain->object, at->first_traceable) &&
	    field8(frame, at->owner) != PYTHON_OWNED_BY_GENERATOR)
		return CHAIN_ON;
	return position <= size ? chain_push(chain, position < 0 ? 0 : position) : CHAIN_TORN;
}

INLINE __u64 python_code_of(const struct chain *chain, const __u64 *frame)
{
	return field64(frame, chain->layout.python.code) & -8ULL; /* the low bits are tags */
}

/* Adds the frame that was read last. `key` is that of its call, which is not taken on trust. */
INLINE __u64 python_add_frame(struct chain *chain, __u64 key)
{
	const __u64 *frame = chain_in_window(chain, chain->last_frame);
	__u64 code = python_code_of(chain, frame), length = chain->length;

	if (code && code == chain->code)
		return python_push(chain, frame);
	if (!code || !CHAIN_CALL(python_read_code, chain, code))
		return CHAIN_TORN;

	enum chain_stop stop = python_push(chain, frame);
	const struct chain_link *link = chain_last_link(chain);

	if (!key || !link || chain->length == length)
		return stop;

	struct known_call *call = call_note(chain, key, link);

	if (call && call_is_settled(call))
		call->is_fickle = CHAIN_CALL(python_is_bracketed, chain, PIECE_NAME) ||
				  CHAIN_CALL(python_is_bracketed, chain, PIECE_FILE);
	return stop;
}

/* The top frame of the call before the one that has the current cframe, and that call's cframe. */
INLINE __u64 python_callers_top(struct chain *chain, __u64 *ret_cframe)
{
	*ret_cframe = chain_word(chain, chain->bound + PYTHON_CFRAME_PREVIOUS(chain->layout.minor));
	return chain_word(chain, *ret_cframe + PYTHON_CFRAME_TOP(chain->layout.minor));
}

/* 3.11 publishes a cframe before it fills it. A stale one does not agree with its caller's. */
INLINE enum chain_stop python_leave_cframe(struct chain *chain)
{
	chain_anchor(chain, chain->bound);
	return python_callers_top(chain, &chain->bound) == chain->frame && chain->bound
		       ? CHAIN_ON
		       : CHAIN_TORN;
}

/* So does 3.12, where the first entry frame must also lie beside it. */
INLINE enum chain_stop python_leave_entry(struct chain *chain)
{
	__u64 cframe = 0;

	if (chain->bound && (chain->last_frame - chain->bound + NEAR_FRAME / 2 >= NEAR_FRAME ||
			     python_callers_top(chain, &cframe) != chain->frame))
		return CHAIN_TORN;
	chain->bound = 0;
	chain_anchor(chain, chain->last_frame);
	return CHAIN_ON;
}

INLINE enum chain_stop python_read_frame(struct chain *chain)
{
	const struct python_layout *at = &chain->layout.python;
	__u8 minor = chain->layout.minor;

	if (!chain->frame)
		return chain_open_link(chain) || (minor == 12 && chain->bound) ? CHAIN_TORN
									       : CHAIN_WHOLE;

	const __u64 *frame = chain_frame(chain, PYTHON_FRAME_SIZE(minor));

	if (!frame)
		return CHAIN_TORN;
	chain->last_frame = chain->frame;
	chain->frame = field64(frame, at->previous);
	if (minor >= 12 && field8(frame, at->owner) >= PYTHON_OWNED_BY_EVALUATOR)
		return python_leave_entry(chain);

	__u64 key = call_key(chain, python_code_of(chain, frame), field32(frame, at->position));
	const struct known_call *call = trusted_call(chain, key);
	enum chain_stop stop = call ? chain_add_link(chain, call->fingerprint, call->position)
				    : CHAIN_CALL(python_add_frame, chain, key);

	if (minor <= 10)
		chain_anchor(chain, ANCHOR_COUNTED);
	return !stop && minor == 11 && field8(frame, PYTHON_IS_ENTRY) ? python_leave_cframe(chain)
								      : stop;
}

/* In 3.12 that lasts long enough to matter. The call runs nothing yet, so its caller's will do. */
INLINE __u64 python_step(struct chain *chain, __u64 unused)
{
	enum chain_stop stop = python_read_frame(chain);

	(void)unused;
	if (stop != CHAIN_TORN || chain->layout.minor != 12 || !chain->bound ||
	    chain->head.lacks_top)
		return stop;
	chain->head.lacks_top = true;
	chain->head.top_is_freed = false;
	chain->length = chain->steps = chain->code = 0;
	chain->frame = python_callers_top(chain, &chain->bound);
	return chain->frame ? CHAIN_ON : CHAIN_TORN;
}
