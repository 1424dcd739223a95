/*
 * What is asked about a VM. Each request to a reader carries the envelope of the process's memory,
 * and begins with a vm_request.
 *
 *	REQUEST_MEMORY		memory_request -> u64 user, and that envelope
 *	REQUEST_VM_ATTACH	interpreter_facts, u64 base -> s64 result, vm_attachment
 *	REQUEST_VM_STEPS	steps_request, vm_range..., the stack's bytes -> steps_reply,
 *				{ address, sp } of the last frame and each new one, vm_mark...
 *	REQUEST_VM_NAMES	vm_mark... -> as vm_name_marks() gives them
 */
#pragma once

#include "host/helper/protocol.h"
#include "runtime/vm/vm.h"

#define MAX_MARKS_ASKED 4096

/* The process is the one meant only if it still has this file there. */
struct memory_request {
	struct locator locator;
	uint64_t inode;
};

struct vm_request {
	uint64_t id; /* of the process; never reused */
	uint64_t language;
	struct vm_attachment attachment;
};

struct steps_request {
	struct walk walk;
	struct vm vm;
	struct stack_copy stack;
	uint64_t frame_before;
	uint64_t range_count;
};

struct steps_reply {
	struct walk walk;
	uint64_t stop;
};
