/*
 * What is particular to a runtime that keeps a chain of frames beside the native stack. Its walker
 * is in bpf/runtime/.
 */
#pragma once

#include "base/array.h"
#include "base/reader.h"
#include "binary/elf/dynamic.h"
#include "bpf/runtime/layouts.h"

struct code_range {
	uint64_t start;
	uint64_t size;
};

static inline bool code_range_holds(struct code_range range, uint64_t place)
{
	return place - range.start < range.size;
}

/* Why an interpreter is not read. */
enum refusal {
	REFUSED_VERSION,
	REFUSED_LIBC,
	REFUSED_THREADED,
	REFUSED_DEBUG,
	REFUSED_HIDDEN, /* its evaluator was not found */
	REFUSALS,
};

/*
 * What a file says of the interpreter in it. Plain data. Places are offsets in the file, and `root`
 * is counted as if the segment of `text` went on for ever.
 */
struct interpreter_facts {
	uint8_t language; /* LANGUAGE_NONE if the file holds none */
	uint8_t major, minor, free_threaded;
	uint8_t layout; /* LAYOUT_NONE if it is refused */
	uint8_t refusal;
	uint64_t root; /* or 0 */
	struct code_range text;
	/* The function that runs frames, and the part of it that the compiler moved away. */
	struct code_range evaluator[2]; /* in a VM, the first is its builtins, if it has any */
	uint64_t particulars[64];	/* a struct of a VM's own, for its `attach` */
};

struct interpreter_words {
	char name[32];	  /* "Python 3.13t" */
	char reason[160]; /* why it is not read; or "" */
};

/* A file that is being recognised. */
struct candidate {
	struct binary *binary;
	struct dynamic dynamic;
};

/* From this position on, code is of this line; or of none, if that is 0. */
struct line_row {
	uint32_t position;
	uint32_t line;
};

typedef ARRAY(struct line_row) line_rows;

struct line_tables {
	const struct vm_layout *layout;
	uint32_t first_line;
	struct reader lines;
	struct reader index;
};

/* The frame of the code that an interpreter generates for x86-64. For arm64 it has a frame record.
 */
enum generated_kind {
	GENERATED_TRAMPOLINE,	/* one word, and it calls only the evaluator */
	GENERATED_IN_EVALUATOR, /* the evaluator jumps to it */
	GENERATED_BY_YJIT,	/* r13, r12 and rbx */
};

struct interpreter_kind {
	enum language language;
	const char *name;     /* as people write it */
	const char *keyword;  /* for --runtimes */
	const char *top_name; /* of code that has no name of its own */

	/* A frame is in the chain just before the evaluator is called for it. */
	bool pushes_early;
	/* The evaluator leaves the work to a function that it calls, where its frames belong. */
	bool delegates;
	enum generated_kind generated;
	/* Set if its frames lie on the native stack, not in a chain. See vm/vm.h. */
	const struct vm_kind *vm;

	/*
	 * Runs in a worker. Returns false if the file is not this interpreter. If it is, sets the
	 * version, and either a refusal or else the layout and the places.
	 */
	bool (*recognise)(struct candidate *candidate, struct interpreter_facts *facts);
	/* Appends rows in order of position. NULL if a position is its own line. */
	int (*read_lines)(struct line_tables *tables, line_rows *rows);
};

/* For `read_lines`: appends a row, unless it changes nothing since the one at `first`. */
static inline int line_rows_add(line_rows *rows, size_t first, uint32_t position, int64_t line)
{
	struct line_row row = { position, line > 0 && line <= INT32_MAX ? (uint32_t)line : 0 };

	if (rows->count > first && rows->items[rows->count - 1].line == row.line)
		return 0;
	return array_push(rows, row);
}
