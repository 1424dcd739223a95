/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How far a walk has come, and why it stopped. A deferred sample carries this to user space. */
#pragma once

#include "table.h"

#define MAX_USER_FRAMES 1024

/* The rule for code that has no file. It is in no table. */
#define RULE_JIT RULE_KINDS

/* Among a walk's frames, this stands for some that may be missing. No code can lie there. */
#define GAP_ADDRESS 0xffe

/* Hides a value's history from the compiler, so that its bounds check stays where it is used. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

/* src/collect/stack/stats.c gives each reason its words. */
enum stop {
	WALK_ON,
	STOP_ROOT,	  /* the stack is whole */
	STOP_KERNEL_ONLY, /* there is no user stack: a kernel thread, or a task in exec or exit */

	/* The kernel defers these three: user space may know more. */
	STOP_UNKNOWN_CODE,
	STOP_TABLE_PENDING,
	STOP_UNSUPPORTED,

	STOP_NO_TABLE,
	STOP_NO_INFO,
	STOP_LOST_REGISTER,
	STOP_UNREADABLE,
	STOP_BAD_FRAME,
	STOP_TOO_DEEP,
	STOP_32_BIT,
	STOP_NO_REGISTERS,
	STOP_NO_ROOM, /* it should have been deferred, but a budget was spent */

	/* Only user space finds these. */
	STOP_GAP, /* the walk reached a root, but across a GAP_ADDRESS */
	STOP_FILE_GONE,
	STOP_FILE_DENIED,
	STOP_FILE_DELAYED,
	STOP_NO_MAPPINGS,
	STOP_MAPPING_CHANGED,
	STOP_BEYOND_COPY,
	STOP_PROFILE_FULL,
	STOP_UNSAMPLED, /* of waits that were timed, at a site that has no stack */

	/* Only recordings by perf have these. */
	STOP_NO_CHAIN,
	STOP_CHAIN_ENDS,

	/* Of an interpreter's frames, beside a whole native stack. */
	STOP_CHAIN_TORN,
	STOP_CHAIN_UNREAD,
	STOP_COUNT,
};

/* A call that will return to a probe's trampoline: the caller's sp, and its true pc or 0. */
struct diverted_return {
	__u64 sp;
	__u64 pc;
};

#define MAX_DIVERTED 4

/* For the call that entered generated code: see rescue.h. */
struct stack_search {
	__u64 next; /* slot */
	__u64 end;
	__u64 fp; /* as the generated code had it */
	__u64 resumptions;
};

struct walk {
	struct registers registers; /* of the last frame */
	__u16 depth;		    /* frames so far; the last is the next to be unwound */
	__u16 doubt;		    /* depth before the first guess that nothing confirmed, or 0 */
	__u8 guessed;		    /* some step trusted the frame pointer */
	__u8 in_jit;		    /* during a guess: the last frame has no file */
	__u16 after_call;	    /* the pc is a return address */
	__u32 marks;		    /* that a VM's steps have left on the frames */
	__u32 marked_depth;	    /* the depth at the last of those */
	__u64 switched_from;	    /* sp before the last RULE_SWITCH, or 0 */
	struct stack_search search;
	struct diverted_return diverted[MAX_DIVERTED]; /* the nearest, once the walk has stopped */
};

/*
 * The address that stands for the last frame, in tables and in names. A return address may lie
 * beyond its function, so it is moved back into the call; an interrupted pc is exact.
 */
INLINE __u64 walk_address(const struct walk *walk)
{
	return walk->registers.value[R_PC] - walk->after_call;
}
