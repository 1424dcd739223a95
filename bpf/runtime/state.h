/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How far the walk of a chain has come, and room for what it reads. */
#pragma once

#include "../sampler.h"
#include "layouts.h"

#define OBJECT_WORDS 32 /* as far as a layout's offsets reach */
#define WINDOW_SIZE 2048
#define LOCAL_WORDS 128
#define KNOWN_CALLS 1024

/* See known_calls.h. It outlasts a walk. */
struct known_call {
	__u64 key;
	__u64 fingerprint; /* of the caller */
	__u32 position;
	__u32 since;   /* when it was first read, */
	__u32 read_at; /* and when last */
	__u32 is_fickle;
};

struct chain {
	/* The caller sets these. */
	struct chain_head head;
	__u64 salt; /* of the process */
	__u64 thread_pointer;
	__u64 pc;
	__u32 now;		 /* in about milliseconds */
	__u64 position_register; /* where an interpreter may keep the leaf's position */

	struct vm_layout layout;
	__u64 frame;	  /* the next to be read */
	__u64 last_frame; /* the one before */
	__u64 milestone;  /* a frame that a cycle would come back to */
	__u64 steps;
	__u64 length;
	__u64 bound;	 /* Python's current cframe; the end of Ruby's array */
	__u64 code_type; /* once it has been checked */
	/* The code that is in `object`. A function that calls itself is read once. */
	__u64 code;
	__u64 fingerprint;

	/* From the thread pointer to the word that last held a thread's state. It outlasts a walk.
	 */
	__s16 thread_slots[VM_LAYOUTS];
	/* The caller's budgets. */
	__u64 descriptions_left;
	__u64 descriptions_paid_until;

	__u64 object[OBJECT_WORDS];
	__u64 spare[OBJECT_WORDS];
	__u64 window_start;
	__u64 window_size;
	__u64 window[WINDOW_SIZE / 8 + OBJECT_WORDS];
	__u64 locals[LOCAL_WORDS];
	struct description_record record;
	__u8 pieces[MAX_DESCRIPTION];
	struct known_call known_calls[KNOWN_CALLS];
};
