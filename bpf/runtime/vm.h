/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * HotSpot and V8 keep their frames on the native stack, so each is a kind of step. It is tried
 * first in all code that has no file, and leaves a mark on each frame that a reader can name later.
 * It runs in the BPF program and, for a deferred sample, in that reader. So of what walk.h asks of
 * its includer, it may use only walk_load (for the stack alone), walk_code, walk_emit,
 * walk_frame_before, walk_remember and walk_recall; and these:
 *
 *	const struct vm *walk_vm(struct walk *)
 *	bool walk_peek(struct walk *, void *to, __u64 size, __u64 address)	any memory
 *	enum stop walk_in_generated(struct walk *, __u64 address)
 *		WALK_ON in generated code, STOP_NO_INFO in other code, or else why that is unknown
 *	void walk_mark(struct walk *, __u64 kind, __u64 object, __u64 check, __u64 position)
 *		of the last frame; a later mark replaces an earlier one
 *	void *walk_scratch(struct walk *)	VM_SCRATCH_SIZE bytes, as any earlier walk left them
 *	__u64 walk_salt(struct walk *)		differs from process to process
 *	__u64 walk_time(struct walk *)		differs from sample to sample
 *
 * A step returns STOP_NO_INFO for code that is not the VM's, which is then walked as any other.
 */
#pragma once

#include "chain.h"

#define VM_FACTS_SIZE 192
#define VM_SCRATCH_SIZE 16384
#define MAX_VMS 1024

/* What a step knows of its process. That may have forged all of `facts`. */
struct vm {
	__u32 language;
	/* Code in the VM's own file that counts as generated, and where that is mapped; or 0. */
	__u32 builtins_size;
	__u64 builtins[2];
	__u8 facts[VM_FACTS_SIZE]; /* a struct of the runtime's */
};

/* Equal marks in one process, but for their depth, must stand for the same names for ever. */
struct vm_mark {
	__u64 object;
	__u64 check; /* tells it from another object that has had its address */
	__u32 position;
	__u16 kind;
	__u16 depth; /* the number of the frame */
};

#define MAX_MARKS 1024
#define MARK_WORDS (sizeof(struct vm_mark) / 8)
