/*
 * A runtime is one kind of code, and all that is particular to naming it. Each has a folder here
 * and a row in table.h. The operations parse untrusted input, so they run only in a name worker.
 */
#pragma once

#include "base/frame.h"
#include "base/reader.h"
#include "binary/symbol/answer.h"
#include "binary/symbol/debug_link.h"
#include "binary/symbol/demangle.h"
#include "runtime/interpreter.h"

/* What a runtime reads its names from. host/image/ has a supplier that gets each. */
enum name_origin {
	ORIGIN_IMAGE,	    /* the mapped file and its debug files, which never change */
	ORIGIN_KALLSYMS,    /* the kernel's list of its code */
	ORIGIN_LIST,	    /* the file in which a process lists the code that it has generated */
	ORIGIN_DESCRIPTION, /* what was copied from an interpreter, or read from a VM */
	ORIGINS,
};

/* The places were sampled at another time, so code that comes and goes must get no name. */
#define VERSION_OF_ANOTHER_TIME UINT32_MAX

struct name_input {
	int file;	      /* borrowed, or -1 */
	bool is_debug_file;   /* to be added to what has been read */
	struct reader places; /* that are about to be looked up, each a u64 */
	enum demangle_style style;
	uint32_t version; /* changes when what has been read is known to be out of date */
};

/* What the index of an image needs besides its parts. */
struct name_outline {
	const struct layout *layout;
	const struct debug_link *wanted; /* or NULL */
	uint32_t part_size;
	bool is_cut_short; /* it might be better another time */
};

struct runtime {
	enum frame_kind kind;
	enum name_origin origin;
	const char *module_path; /* of code that has no file */
	/* If set, places are run-time addresses, which no profile shows: nameless code is this. */
	const char *placeholder;
	/* With ORIGIN_DESCRIPTION, which needs none of the operations below. */
	const struct interpreter_kind *interpreter;

	/*
	 * Makes *state if it is NULL, and brings it up to date. It is freed even after a failure.
	 * Fails with -EBADF if it needs a file and has none.
	 */
	int (*read)(void **state, const struct name_input *input);
	void (*find)(void *state, uint64_t place, struct symbol_answer *ret);
	size_t (*footprint)(const void *state);
	void (*free)(void *state);
	struct name_outline (*outline)(const void *state); /* only with ORIGIN_IMAGE */
};
