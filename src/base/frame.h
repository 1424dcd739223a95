/* The kinds of frame that a stack can hold. */
#pragma once

enum frame_kind {
	FRAME_NATIVE, /* code from a file */
	FRAME_KERNEL,
	FRAME_JIT,    /* code that a process made */
	FRAME_MARKER, /* no code: a note such as "[incomplete: REASON]" */
};
