/* A sample whose addresses have become frames. */
#pragma once

#include "collect/event/apply.h"

#define MAX_STACK_DEPTH (MAX_KERNEL_FRAMES + MAX_USER_FRAMES + MAX_LINKS + 1)

/* Its kind is its module's. `place` is an offset in the file, or else an address. */
struct frame {
	struct module *module;
	uint64_t place;
};

/* Stands for frames that may be missing, and is shown as GAP_MARKER. */
static inline bool frame_is_gap(const struct frame *frame)
{
	return frame->place == GAP_ADDRESS && frame->module->kind == FRAME_JIT;
}

#define GAP_MARKER "[missing frames]"

/* Everything in it is borrowed, for the length of one call. */
struct stack {
	const struct event *event;
	struct process *process; /* NULL if it is unknown, or if the stack is the kernel's alone */
	const struct frame *frames; /* leaf first */
	size_t depth;
	enum stop stop;
	bool guessed;
	struct labels labels;
	const uint64_t *addresses; /* of the frames that are not the kernel's, at run time */
	struct space *space;	   /* the mappings that they lie in */
	/* In an interpreter's process, the same without its frames, which `addresses` lack; or
	 * NULL. */
	const struct stack *native;
};

typedef void stack_sink(void *context, const struct stack *stack);
