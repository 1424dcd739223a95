/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What V8's step shares with the reader that names its marks. */
#pragma once

#include "../arch.h"

#define V8_STEPS(X) X(v8_step) X(v8_leave_edge) X(v8_read_closure) X(v8_mark_regexp)

/* Offsets count from an object's start, which is one byte before where its pointers point. */
#define V8_TAG 1
#define V8_MAP_TYPE 12
#define V8_SHARED_DATA 8  /* bytecode or baseline code; in a builtin, a small integer */
#define V8_SHARED_WORDS 9 /* as far as a fingerprint reaches */
#define V8_SCRIPT_ID 64
#define V8_STRING_HASH 8 /* and then its length */

struct v8_facts {
	__u64 wasm_frames; /* a bit for each type of frame that is WebAssembly's */
	__u16 regexp_type;
	__u8 regexp_source;
	__u8 function_shared;
	__u8 shared_script; /* after it come a word of sizes, flags, and one or two numbers */
	__u8 has_unique_id;
	__u8 code_data; /* bytecode, or the data for deoptimisation */
};

/* A closure is soon moved or freed, so a mark has its SharedFunctionInfo, which seldom is. */
enum v8_mark_kind {
	V8_LOST,
	V8_FUNCTION, /* the object, its fingerprint, and the interpreter's offset or 0 */
	V8_COMPILED, /* the object; its fingerprint, 16 bits of the code, and the pc's 48 bits */
	V8_EDGE,     /* the pc, in a function that has no frame yet or any more */
	V8_REGEXP,   /* its source, and the word at V8_STRING_HASH of that */
};

INLINE int v8_is_object(__u64 word)
{
	return (word & 7) == V8_TAG;
}

/*
 * The same for a function wherever it is moved. `sizes` and `numbers` are the two words after the
 * script, without what changes as the function runs. `id` is its own or, failing that, the
 * script's.
 */
INLINE __u32 v8_fingerprint(__u64 sizes, __u64 numbers, __u32 id)
{
	__u64 mix = ((sizes << 16) + id) * 0x9e3779b97f4a7c15;

	return ((mix ^ mix >> 32) + (numbers >> 32)) * 0xd6e8feb86659fd93 >> 32;
}
