/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * CPython, PHP and Ruby keep a chain of frames beside the native stack. This is what a sample says
 * of that chain, and what user space says of the interpreter.
 */
#pragma once

#include "../arch.h"

enum language {
	LANGUAGE_NONE,
	LANGUAGE_PYTHON,
	LANGUAGE_PHP,
	LANGUAGE_RUBY,
	LANGUAGE_JVM, /* these two have no chain: see vm.h */
	LANGUAGE_V8,
	LANGUAGES,
};

#define LANGUAGE_BIT(language) (1U << (language))
#define ALL_LANGUAGES (LANGUAGE_BIT(LANGUAGES) - LANGUAGE_BIT(LANGUAGE_PYTHON))

/* Any other is the number of a row in layouts.h. */
#define LAYOUT_NONE 0
#define LAYOUT_OF_VM 254  /* only in what a file says of itself */
#define LAYOUT_UNSURE 255 /* some of the process's files have yet to be read */

/* A process's interpreter. */
struct interpreter {
	__u64 layout;
	__u64 root; /* where it keeps its current frame; 0 if each thread has its own */
};

/* The frame of the code that it generates: see generated.h. Zeroed if there is no such thing. */
struct generated_frame {
	__u64 caller_start;
	__u64 callee_start; /* of the only function that it calls, if that has a size */
	__u64 cold_start;   /* of that function's other part */
	__u32 caller_size;
	__u32 callee_size;
	__u32 cold_size;
	__u32 size;
	__s32 fp_offset; /* from its end to where these two are saved; or 0 */
	__s32 bx_offset;
};

#define YJIT_FRAME_SIZE 32

enum chain_stop {
	CHAIN_ON,
	CHAIN_WHOLE,
	CHAIN_ABSENT, /* the thread runs no script, or its state was not found */
	CHAIN_TORN,   /* unreadable, cyclic or inconsistent. Its links are not sent */
	CHAIN_TOO_DEEP,
};

/* How the kernel side came by the interpreter. User space believes none without a check. */
enum chain_basis {
	BASIS_PROCESS,	  /* it was published with the process */
	BASIS_EXECUTABLE, /* another run of the executable had it */
	BASIS_GUESS,
};

/* Followed by the links, leaf first. */
struct chain_head {
	struct interpreter interpreter;
	__u16 stop;
	__u16 basis;
	__u16 lacks_top;    /* the evaluator's last call was passed over, as just beginning */
	__u16 top_is_freed; /* its frame is returning, or else is left over from an earlier call */
	/* Unless the basis is the process: a key for its executable, and where that is loaded. */
	__u64 executable;
	__u64 code_start;
	__u64 program; /* if a guess was tried: a key for the executable with so much code */
};

#define MAX_LINKS 1024
#define ANCHOR_COUNTED 1

/* One frame of the chain. */
struct chain_link {
	__u64 fingerprint; /* of its code, in this process */
	__u32 position;	   /* in that code: the runtime's tables give the line */
	/*
	 * Set in the outermost of the frames that one native call of the evaluator runs: the low
	 * half of an address in that call's frame, or ANCHOR_COUNTED if there is none to be had.
	 */
	__u32 anchor;
};

#define CHAIN_HEAD_WORDS (sizeof(struct chain_head) / 8)
#define LINK_WORDS (sizeof(struct chain_link) / 8)
#define MAX_CHAIN_WORDS (CHAIN_HEAD_WORDS + MAX_LINKS * LINK_WORDS)

/* The `described` array holds the fingerprints that user space has, each where its low bits say. */
#define DESCRIBED_SLOTS 32768
#define NATIVE_PROGRAM_SLOTS 1024

enum piece {
	PIECE_NAME,
	PIECE_SCOPE, /* the class, if the name lacks it */
	PIECE_FILE,
	PIECE_LINES,
	PIECE_LINE_INDEX,
	PIECES,
};

/* In bytes. The rest is cut off. */
#define MAX_TEXT_PIECE 1024
#define MAX_TABLE_PIECE 8192
#define MAX_DESCRIPTION (3 * MAX_TEXT_PIECE + 2 * MAX_TABLE_PIECE)

/* The names of some code, copied when a sample first meets it. Its pieces follow, in order. */
struct description {
	__u64 tgid;
	__u64 fingerprint;
	/* From here on, the same code is the same bytes in every process. */
	__u32 first_line;
	__u16 sizes[PIECES];
	__u8 widths[PIECES]; /* of a code point, in bytes; 0 for UTF-8 and for tables */
	__u8 layout;
	__u32 size; /* of all pieces */
};
_Static_assert(sizeof(struct description) == 40, "it is compared as bytes, so it has no padding");
