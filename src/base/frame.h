/* The kinds of frame that a stack can hold. */
#pragma once

enum frame_kind {
	FRAME_NATIVE, /* code from a file */
	FRAME_KERNEL,
	FRAME_JIT,     /* code that a process made */
	FRAME_MANAGED, /* a function that an interpreter or a VM runs */
	FRAME_MARKER,  /* no code: a note such as "[incomplete: REASON]" */
};

/* The modules that managed frames lie in. They are written to files, so they never change. */
#define PYTHON_PATH "[python]"
#define PHP_PATH "[php]"
#define RUBY_PATH "[ruby]"
#define JVM_PATH "[jvm]"
#define V8_PATH "[v8]"
