/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Where each version of each interpreter keeps what a chain is made of. A version without a row is
 * not read. Offsets are in bytes, and the same on both machines; each fits one byte, so the
 * verifier needs no test of it. tests/programs/layouts.c holds the rows to the interpreters' own
 * headers.
 */
#pragma once

#include "chain.h"

/* A field that a version lacks is 0. */
struct python_layout {
	__u8 thread_id, top; /* in a thread's state. In 3.11 and 3.12 the top is in a cframe */
	__u8 previous, code, position, owner, copy_index;	      /* in a frame */
	__u8 name, file, lines, first_line, version, first_traceable; /* in a code object */
	__u8 copies;	   /* of the bytecode, one for each thread */
	__u8 code_size;	   /* without the bytecode, which follows from 3.11 */
	__u8 object_size;  /* of the header that every object has. Its type comes last */
	__u8 kind_shift;   /* in a string's state */
	__u8 ascii_size;   /* of a string's header */
	__u8 compact_size; /* the same, if it is not ASCII */
	__u16 frame_size;  /* while frames were objects: only this tells 3.9 from 3.10 */
	__u16 free_frames; /* in a thread's state, while it had cframes: their start, then their end
			    */
};

struct php_layout {
	__u8 opcode_count, opcodes, file, first_line; /* in a function */
	__u16 top;				      /* in the executor's globals */
};

struct ruby_layout {
	__u8 frame_size;
	__u8 lines;    /* in an iseq's body */
	__u8 embedded; /* in a string: its characters, if they are short */
};

struct vm_layout {
	__u8 language, major, minor, free_threaded;
	union {
		struct python_layout python;
		struct php_layout php;
		struct ruby_layout ruby;
	};
};

/* clang-format off */
#define PYTHON(minor, free_threaded, ...) { LANGUAGE_PYTHON, 3, minor, free_threaded, .python = { __VA_ARGS__ } }
#define PHP(minor, ...) { LANGUAGE_PHP, 8, minor, 0, .php = { __VA_ARGS__ } }
#define RUBY(major, minor, ...) { LANGUAGE_RUBY, major, minor, 0, .ruby = { __VA_ARGS__ } }

static const struct vm_layout vm_layouts[] = {
	[LAYOUT_NONE] = { .language = LANGUAGE_NONE },
	/*            thread    frame                code                                      objects */
	PYTHON( 9, 0, 176, 24,  24, 32, 104,  0,  0, 112, 104, 120, 40,   0,   0,   0, 176,  16, 2, 48, 72, 368,   0),
	PYTHON(10, 0, 176, 24,  24, 32,  96,  0,  0, 112, 104, 120, 40,   0,   0,   0, 176,  16, 2, 48, 72, 360,   0),
	PYTHON(11, 0, 152, 56,  48, 32,  56, 69,  0, 128, 112, 136, 72,   0, 168,   0, 184,  16, 2, 48, 72,   0, 304),
	PYTHON(12, 0, 136, 56,   8,  0,  56, 70,  0, 128, 112, 136, 68,  92, 176,   0, 192,  16, 2, 40, 56,   0, 240),
	PYTHON(13, 0, 152, 72,   8,  0,  56, 70,  0, 128, 112, 136, 68,  92, 184,   0, 200,  16, 2, 40, 56,   0,   0),
	PYTHON(13, 1, 152, 72,   8,  0,  56, 70,  0, 144, 128, 152, 84, 108, 200,   0, 216,  32, 2, 56, 72,   0,   0),
	PYTHON(14, 0, 152, 72,   8,  0,  56, 74,  0, 128, 112, 136, 68,  92, 192,   0, 208,  16, 2, 40, 56,   0,   0),
	PYTHON(14, 1, 152, 72,   8,  0,  56, 78, 72, 144, 128, 152, 84, 108, 208, 224, 232,  32, 8, 56, 72,   0,   0),
	PYTHON(15, 0, 176, 72,   8,  0,  56, 74,  0, 128, 112, 136, 68,  92, 192,   0, 208,  16, 2, 40, 56,   0,   0),

	PHP(0, 68,  72, 144, 152, 488),
	PHP(1, 68,  72, 144, 152, 488),
	PHP(2, 80,  88, 152, 160, 488),
	PHP(3, 76,  80, 144, 152, 488),
	PHP(4, 96, 104, 168, 176, 488),
	PHP(5, 96, 104, 168, 176, 512),

	RUBY(3, 1, 64, 120, 16),
	RUBY(3, 2, 64, 112, 24),
	RUBY(3, 3, 56, 112, 24),
	RUBY(3, 4, 56, 112, 24),
	RUBY(4, 0, 56, 112, 24),
};
/* clang-format on */

#undef PYTHON
#undef PHP
#undef RUBY

#define VM_LAYOUTS (sizeof(vm_layouts) / sizeof(vm_layouts[0]))
