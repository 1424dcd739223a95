/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * V8's step: see vm.h. Every tier keeps a frame pointer, and the words below a frame record are:
 *
 *	 -8	a context in a function's frame; in any other, twice the type of the frame
 *	-16	the function's closure
 *	-32	its bytecode, in the interpreter and in baseline code
 *	-40	the interpreter's offset in that, as of its last call
 *
 * Builtins come here only where they have a frame, which their rules tell. The interpreter is one.
 */
#pragma once

#include "v8_marks.h"

#define V8_FRAME_TYPE 8
#define V8_FRAME_CLOSURE 16
#define V8_FRAME_BYTECODE 32
#define V8_FRAME_OFFSET 40

#define V8_MAX_FRAME (16 << 20) /* arguments are pushed, however many there are */
#define V8_PROLOGUE 64		/* bytes of code, before a function has its frame record */
#define V8_CLOSURES 32

struct v8_closure {
	__u64 address;
	__u64 time;
	__u64 shared; /* 0 if it could not be read */
	__u64 data;
	__u64 fingerprint;
};

struct v8_scratch {
	struct v8_closure closures[V8_CLOSURES]; /* so that a sample reads each once */
	__u64 shared[V8_SHARED_WORDS + 8];
	__u8 code[V8_PROLOGUE + 8];
};

/* At the end, since HotSpot's step keeps a cache at the start. */
INLINE struct v8_scratch *v8_scratch(struct walk *walk)
{
	return (struct v8_scratch *)((__u8 *)walk_scratch(walk) + VM_SCRATCH_SIZE) - 1;
}

INLINE const struct v8_facts *v8_facts(struct walk *walk)
{
	return (const void *)walk_vm(walk)->facts;
}

/* 0 if there is no such object. */
INLINE __u64 v8_field(struct walk *walk, __u64 object, __u64 offset)
{
	__u64 word = 0;

	return v8_is_object(object) && walk_peek(walk, &word, 8, object - V8_TAG + offset) ? word
											   : 0;
}

/* A word below the last frame's record, or 0. */
INLINE __u64 v8_slot(struct walk *walk, __u64 depth)
{
	__u64 word = 0;

	return walk_load(walk, walk->registers.value[R_FP] - depth, &word) ? word : 0;
}

INLINE struct v8_closure *v8_closure_at(struct walk *walk, __u64 address)
{
	struct v8_scratch *scratch = v8_scratch(walk);

	return &scratch->closures[address / 64 % V8_CLOSURES];
}

INLINE __u64 v8_read_closure(struct walk *walk, __u64 address)
{
	const struct v8_facts *facts = v8_facts(walk);
	struct v8_scratch *scratch = v8_scratch(walk);
	struct v8_closure *closure = v8_closure_at(walk, address);
	__u64 shared = v8_field(walk, address, facts->function_shared);
	const __u64 *script = &scratch->shared[facts->shared_script / 8 % 8];

	*closure = (struct v8_closure){ .address = address, .time = walk_time(walk) };
	/* Without its own id the object is shorter, and may be the last of its page. */
	if (!v8_is_object(shared) ||
	    !walk_peek(walk, scratch->shared,
		       8 * (facts->shared_script / 8 % 8 + 3 + (facts->has_unique_id & 1)),
		       shared - V8_TAG))
		return 0;
	closure->shared = shared;
	closure->data = scratch->shared[V8_SHARED_DATA / 8];
	closure->fingerprint = v8_fingerprint(
		script[1], script[2],
		facts->has_unique_id ? script[3] : v8_field(walk, script[0], V8_SCRIPT_ID) >> 32);
	return 0;
}

INLINE const struct v8_closure *v8_closure(struct walk *walk)
{
	__u64 address = v8_slot(walk, V8_FRAME_CLOSURE);
	const struct v8_closure *closure = v8_closure_at(walk, address);

	if (closure->address != address || closure->time != walk_time(walk))
		WALK_RARE(v8_read_closure, walk, address);
	return closure;
}

/* The frame of a builtin function, or of the interpreter. It reaches `size` below its record. */
INLINE void v8_mark_builtin(struct walk *walk, __u64 size)
{
	const struct v8_closure *closure = v8_closure(walk);
	__u64 bytecode = v8_slot(walk, V8_FRAME_BYTECODE), offset = v8_slot(walk, V8_FRAME_OFFSET);
	bool has_data = v8_is_object(closure->data);

	if (has_data && size < V8_FRAME_OFFSET)
		return;

	bool is_interpreted =
		has_data && (closure->data == bytecode ||
			     v8_field(walk, closure->data, v8_facts(walk)->code_data) == bytecode);

	/* By the time of a deferred walk, another closure may lie where this one did. */
	if (!closure->shared || (has_data && !is_interpreted && !WALK_CAN_DEFER))
		walk_mark(walk, V8_LOST, 0, 0, 0);
	else
		walk_mark(walk, V8_FUNCTION, closure->shared, closure->fingerprint,
			  is_interpreted && !(__u32)offset ? offset >> 32 : 0);
}

/* Compiled regular expressions are called as C is, with themselves as the ninth argument. */
#define V8_REGEXP_ARGUMENT (HAS_LINK_REGISTER ? 96 : 32)

INLINE __u64 v8_mark_regexp(struct walk *walk, __u64 unused)
{
	__u64 regexp = v8_slot(walk, -V8_REGEXP_ARGUMENT);
	__u16 type = v8_field(walk, v8_field(walk, regexp, 0), V8_MAP_TYPE);

	(void)unused;
	if (type != v8_facts(walk)->regexp_type)
		return STOP_NO_INFO;

	__u64 source = v8_field(walk, regexp, v8_facts(walk)->regexp_source);

	walk_mark(walk, V8_REGEXP, source, v8_field(walk, source, V8_STRING_HASH), 0);
	return WALK_ON;
}

/* `code` tells the leaf's instruction from another that has had its address. */
INLINE void v8_mark_compiled(struct walk *walk, __u64 code)
{
	const struct v8_closure *closure = v8_closure(walk);
	__u64 pc = walk_address(walk), check = code * 0x9e3779b97f4a7c15 >> 48 << 16 | pc >> 32;

	if (closure->shared)
		walk_mark(walk, V8_COMPILED, closure->shared, closure->fingerprint << 32 | check,
			  pc);
	/* Before Node 20, the frame of a regular expression has no type. */
	else if (WALK_RARE(v8_mark_regexp, walk, 0))
		walk_mark(walk, V8_LOST, 0, 0, 0);
}

/* A function is called with its start in a register. Reads its prologue, if the pc is that near. */
INLINE bool v8_read_prologue(struct walk *walk, enum reg reg, __u64 *ret_done)
{
	__u64 start = walk->registers.value[reg];

	*ret_done = walk_address(walk) - start;
	return *ret_done < V8_PROLOGUE && start % 32 == 0 &&
	       walk_peek(walk, v8_scratch(walk)->code, V8_PROLOGUE, start);
}

#if HAS_LINK_REGISTER
#include "v8_arm64.h"
#else
#include "v8_x86_64.h"
#endif

/*
 * Leaves compiled code that was interrupted before it made its frame record, or after it took it
 * down. `code` is at the pc. Returns STOP_NO_INFO anywhere else.
 */
INLINE __u64 v8_leave_edge(struct walk *walk, __u64 code)
{
	struct caller caller = { .fp = walk->registers.value[R_FP], .known = R_BIT(R_FP) };

	if (!v8_find_edge(walk, code, &caller))
		return STOP_NO_INFO;
	/* All prologues are alike, so it is the caller that tells one from a later one. */
	walk_mark(walk, V8_EDGE, walk_address(walk), caller.pc, 0);
	walk_enter(walk, &caller);
	return WALK_ON;
}

INLINE bool v8_in_builtins(struct walk *walk)
{
	const struct vm *vm = walk_vm(walk);

	return walk_address(walk) - vm->builtins[0] < vm->builtins_size ||
	       (vm->builtins[1] && walk_address(walk) - vm->builtins[1] < vm->builtins_size);
}

INLINE __u64 v8_step(struct walk *walk, __u64 unused)
{
	const struct registers *registers = &walk->registers;
	__u64 fp = registers->value[R_FP], size = v8_frame_size(walk), code = 0;
	/* Where a link register is saved, the record is not always the top of its frame. */
	struct caller caller = { .sp = fp + 16,
				 .known = R_BIT(R_FP) | (HAS_LINK_REGISTER ? 0 : R_BIT(R_SP)) };
	bool is_builtin = v8_in_builtins(walk);
	enum stop stop = STOP_NO_INFO;

	(void)unused;
	if (!(registers->known & R_BIT(R_FP)) || fp % 8 || size > V8_MAX_FRAME)
		return STOP_NO_INFO;

	__u64 type = size < V8_FRAME_TYPE ? 0 : v8_slot(walk, V8_FRAME_TYPE);

	if (!is_builtin && type % 2 == 0 && type < 128 &&
	    v8_facts(walk)->wasm_frames >> type / 2 & 1)
		return STOP_NO_INFO;
	if (!is_builtin && !walk->after_call && !walk_code(walk, walk_address(walk), &code))
		stop = WALK_RARE(v8_leave_edge, walk, code);
	if (stop != STOP_NO_INFO)
		return stop;
	if (!walk_load(walk, fp, &caller.fp) || !walk_load(walk, fp + 8, &caller.pc))
		return STOP_UNREADABLE;
	caller.pc = without_signature(caller.pc);

	stop = WALK_ON;
	if (is_builtin && size >= V8_FRAME_CLOSURE && v8_is_object(type))
		v8_mark_builtin(walk, size);
	else if (!is_builtin && size < V8_FRAME_CLOSURE)
		walk_mark(walk, V8_EDGE, walk_address(walk), caller.pc, 0);
	else if (!is_builtin && v8_is_object(type))
		v8_mark_compiled(walk, code);
	else if (!is_builtin)
		stop = WALK_RARE(v8_mark_regexp, walk, 0);
	if (!stop)
		walk_enter(walk, &caller);
	return stop;
}
