/*
 * What is particular to a runtime whose frames lie on the native stack. Its step is in
 * bpf/runtime/: see vm.h there. These operations run in a reader, on memory that is untrusted.
 */
#pragma once

#include "bpf/runtime/vm.h"
#include "bpf/walk_state.h"
#include "runtime/interpreter.h"
#include "runtime/vm/memory.h"

#define MAX_VM_INLINED 128 /* functions for one mark */
#define MAX_VM_TEXT 1024   /* of a name or a file. The rest is cut off */

/* What has been learnt of one process. Plain data, which the daemon keeps. */
struct vm_attachment {
	struct interpreter_words words;
	uint64_t facts[VM_FACTS_SIZE / 8]; /* for its step */
	uint64_t layout[96];		   /* a struct of the runtime's, for names */
};

/* The functions that one mark stands for, innermost first. With none, the frame is left out. */
struct vm_answer {
	struct buffer *out;
	size_t count;
};

/* `file` may be NULL, and the lines 0. A name that is not text becomes a gap. */
void vm_answer_add(struct vm_answer *answer, const char *name, const char *file, uint32_t line,
		   uint32_t start_line);
/* Says that frames may be missing here, which marks the stack. */
void vm_answer_add_gap(struct vm_answer *answer);

struct vm_reading {
	struct vm_memory *memory;
	const struct vm_attachment *attachment;
	void **state; /* the runtime's, for this process; NULL at first, and perhaps again later */
};

struct vm_kind {
	/*
	 * `base` leads from the places in `facts` to addresses. Always sets the name. Returns
	 * -EAGAIN if the VM has not started, and -ENOTSUP, with a reason, if it cannot be read.
	 */
	int (*attach)(struct vm_memory *memory, const struct interpreter_facts *facts,
		      uint64_t base, struct vm_attachment *ret);
	/* The step, compiled with stepping.h. */
	enum stop (*step)(struct walk *walk);
	/* Returns false if the mark's object is gone. That, or a failed read, leaves a gap. */
	bool (*name)(const struct vm_reading *reading, const struct vm_mark *mark,
		     struct vm_answer *answer);
	void (*free_state)(void *state); /* optional */
};

/*
 * Answers each mark with a u32 count, or VM_NO_ANSWER. Each function then has a u32 line, a u32
 * size, and so many bytes: a u32 first line, a name and a file; or none, for a gap.
 */
#define VM_NO_ANSWER UINT32_MAX
void vm_name_marks(const struct vm_kind *kind, const struct vm_reading *reading,
		   struct reader marks, struct buffer *out);
