/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * HotSpot's step. A frame that has made a call is simple: the interpreter's keeps a frame pointer,
 * and a compiled one has the size that its blob states. A frame that was interrupted may be half
 * built, or have pushed some words, so there the instructions and the registers are looked at. That
 * step stays in doubt until the walk comes to the stub through which native code calls Java.
 *
 * A step that fails marks its frame as well as it can, and returns STOP_BAD_FRAME.
 */
#pragma once

#include "hotspot_code.h"

#define MAX_ARGUMENT_BYTES 4096
#define MAX_STUB_FRAME 4096
#define MAX_PUSHED_WORDS 16
#define MAX_OPERAND_WORDS 64
#define HOTSPOT_SENDER_SLOT (-8) /* these two from an interpreted frame's pointer */
#define HOTSPOT_METHOD_SLOT (-24)

/* A shape is the size that a frame has just now, and perhaps this. */
#define SHAPE_UNSAVED 1 /* the frame pointer, and any link register, are still the caller's */
#define SHAPE_UNKNOWN 2
#define NO_FRAME (CALL_PUSHES | SHAPE_UNSAVED)

#define WORD(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

#if HAS_LINK_REGISTER
#include "hotspot_arm64.h"
#else
#include "hotspot_x86_64.h"
#endif

/* Before its pc and its sp are known. */
INLINE struct caller hotspot_caller(const struct walk *walk)
{
	return (struct caller){ .fp = walk->registers.value[R_FP],
				.known = R_BIT(R_SP) | R_BIT(R_FP) };
}

INLINE bool hotspot_caller_by_shape(struct walk *walk, __u64 shape, struct caller *caller)
{
	caller->sp = walk->registers.value[R_SP] + (shape & ~(__u64)SHAPE_UNSAVED);
	caller->pc = walk->registers.value[R_RETURN];
	if (!(HAS_LINK_REGISTER && shape & SHAPE_UNSAVED) &&
	    !walk_load(walk, caller->sp - 8, &caller->pc))
		return false;
	caller->pc = without_signature(caller->pc);
	return shape & SHAPE_UNSAVED || walk_load(walk, caller->sp - 16, &caller->fp);
}

INLINE enum stop hotspot_enter(struct walk *walk, const struct caller *caller)
{
	if (caller->sp < walk->registers.value[R_SP])
		return STOP_BAD_FRAME;
	if (!walk->after_call && !walk->doubt)
		walk->doubt = walk->depth;
	walk_enter(walk, caller);
	return WALK_ON;
}

/* Java code is called only by generated code. */
INLINE enum stop hotspot_enter_generated(struct walk *walk, const struct caller *caller)
{
	if (!hotspot_heap_at(hotspot_facts(walk), caller->pc))
		return STOP_BAD_FRAME;
	return hotspot_enter(walk, caller);
}

INLINE enum stop hotspot_give_up(struct walk *walk)
{
	walk_mark(walk, HOTSPOT_GAP, 0, 0, 0);
	return STOP_BAD_FRAME;
}

INLINE __u64 hotspot_by_shape(struct walk *walk, __u64 shape)
{
	struct caller caller = hotspot_caller(walk);

	if (shape == SHAPE_UNKNOWN)
		return STOP_BAD_FRAME;
	if (!hotspot_caller_by_shape(walk, shape, &caller))
		return STOP_UNREADABLE;
	return hotspot_enter_generated(walk, &caller);
}

/* The interpreter. */

/* Marks the last method. `pointer` is into its bytecode, or else stands for its start. */
INLINE void hotspot_mark_interpreted(struct walk *walk, __u64 address, __u64 pointer)
{
	const struct hotspot_method *method = &hotspot_scratch(walk)->method;
	__u64 index = pointer - method->bytecode;

	walk_mark(walk, HOTSPOT_INTERPRETED, address, method->identity,
		  index < method->size ? index : 0);
}

/* Without a `sender`, the caller's sp is in the frame. */
INLINE __u64 hotspot_leave_interpreted(struct walk *walk, __u64 sender)
{
	struct caller caller = hotspot_caller(walk);
	__u64 fp = caller.fp;

	caller.sp = sender;
	if (!walk_load(walk, fp + 8, &caller.pc) || !walk_load(walk, fp, &caller.fp) ||
	    (!sender && !walk_load(walk, fp + HOTSPOT_SENDER_SLOT, &caller.sp)))
		return STOP_UNREADABLE;
	caller.pc = without_signature(caller.pc);
	/* An interpreted caller may have let its sp lie far below its operands. */
	if (hotspot_interprets(hotspot_facts(walk), caller.pc))
		caller.sp = fp + 16;
	return caller.sp > fp ? hotspot_enter_generated(walk, &caller) : STOP_BAD_FRAME;
}

/* Whether no other frame lies between the stack pointer and an interpreted one's fixed part. */
INLINE __u64 hotspot_is_innermost(struct walk *walk, __u64 fp)
{
	__u64 slot = walk->registers.value[R_SP], word = 0;

	/* It may have pushed the return address of a call that it is about to make. */
	if (walk_load(walk, slot, &word) && hotspot_interprets(hotspot_facts(walk), word))
		slot += 8;
#pragma GCC unroll 1
	for (int i = 0; i < MAX_OPERAND_WORDS; i++, slot += 8) {
		if (slot >= fp + HOTSPOT_BYTECODE_SLOT)
			return true;
		if (!walk_load(walk, slot, &word) ||
		    hotspot_heap_at(hotspot_facts(walk), without_signature(word)))
			return false;
	}
	return false;
}

/*
 * An interrupted interpreter may have left its frame already. The frame pointer is then the
 * caller's or, if that is compiled, an older frame's. Returns STOP_NO_INFO if it is its own.
 */
INLINE __u64 hotspot_by_exit(struct walk *walk, __u64 has_method)
{
	const struct hotspot_facts *facts = hotspot_facts(walk);
	struct caller caller = hotspot_caller(walk);
	__u64 offset = walk_address(walk) - facts->interpreter;

	if (offset - facts->returns_start < facts->returns_size)
		return STOP_NO_INFO;
	if (hotspot_caller_of_exit(walk, &caller)) {
		walk_mark(walk, HOTSPOT_GLUE, 0, 0, 0);
		return hotspot_enter_generated(walk, &caller) ? hotspot_give_up(walk) : WALK_ON;
	}
	/* An entry has no other way out, and leaves room for arguments that it does not clear. */
	if (has_method && (offset - facts->entries_start < facts->entries_size ||
			   WALK_RARE(hotspot_is_innermost, walk, walk->registers.value[R_FP])))
		return STOP_NO_INFO;
	return hotspot_give_up(walk);
}

INLINE __u64 hotspot_by_interpreted(struct walk *walk, __u64 fp)
{
	const struct hotspot_method *method = &hotspot_scratch(walk)->method;
	__u64 address = 0, pointer = 0;
	bool has_method = walk->registers.known & R_BIT(R_FP) && fp > walk->registers.value[R_SP] &&
			  walk_load(walk, fp + HOTSPOT_BYTECODE_SLOT, &pointer) &&
			  walk_load(walk, fp + HOTSPOT_METHOD_SLOT, &address) &&
			  WALK_RARE(hotspot_find_method, walk, address) &&
			  (!method->size || pointer - method->bytecode < method->size);

	if (!walk->after_call) {
		__u64 live = walk->registers.value[HOTSPOT_BYTECODE_REGISTER];

		if (has_method && live - method->bytecode < method->size) {
			pointer = live;
		} else {
			__u64 stop = WALK_RARE(hotspot_by_exit, walk, has_method);

			if (stop != STOP_NO_INFO)
				return stop;
		}
	}
	if (!has_method)
		return hotspot_give_up(walk);
	hotspot_mark_interpreted(walk, address, pointer);
	return WALK_RARE(hotspot_leave_interpreted, walk, 0);
}

/* For an interrupted entry. Returns STOP_NO_INFO once it has built its frame. */
INLINE __u64 hotspot_by_entry(struct walk *walk, __u64 number)
{
	const struct hotspot_facts *facts = hotspot_facts(walk);
	const struct hotspot_entry *entry = &facts->entries[number % HOTSPOT_ENTRIES];
	__u64 offset = walk_address(walk) - facts->interpreter - facts->entries_start;
	__u64 address = walk->registers.value[HOTSPOT_METHOD_REGISTER];
	struct caller caller = hotspot_caller(walk);

	if (offset >= entry->linked && !hotspot_is_opening(walk, entry, offset))
		return STOP_NO_INFO;
	if (!WALK_RARE(hotspot_find_method, walk, address))
		return hotspot_give_up(walk);
	hotspot_mark_interpreted(walk, address, 0);
	if (!hotspot_caller_of_entry(walk, entry, offset, &caller))
		return STOP_UNREADABLE;
	if (offset >= entry->linked)
		return WALK_RARE(hotspot_leave_interpreted, walk,
				 hotspot_has_saved_sender(walk) ? 0 : caller.sp);
	if (hotspot_interprets(facts, caller.pc))
		caller.sp = walk->registers.value[R_SP];
	return hotspot_enter_generated(walk, &caller);
}

/* Stubs. */

/*
 * Whether a return address follows a call that could have led to the last blob, as a stub. No call
 * of a Java method does: a compiled one leads to other blobs, and an interpreted one is a jump.
 */
INLINE __u64 hotspot_calls_stub(struct walk *walk, __u64 pc)
{
	const struct hotspot_blob *blob = &hotspot_scratch(walk)->blob;
	__u64 code = 0;

	if (pc == hotspot_facts(walk)->call_stub_return || walk_code(walk, pc - 8, &code))
		return false;
	if (code_direct_call(code) && pc + code_direct_call(code) - blob->start < blob->size)
		return true;
	return code_indirect_call(code);
}

/* Native code calls some stubs too. */
INLINE __u64 hotspot_leave_stub(struct walk *walk, __u64 shape)
{
	struct caller caller = hotspot_caller(walk);

	if (!hotspot_caller_by_shape(walk, shape, &caller) ||
	    !WALK_RARE(hotspot_calls_stub, walk, caller.pc))
		return STOP_BAD_FRAME;
	return hotspot_enter(walk, &caller);
}

INLINE enum stop hotspot_by_record(struct walk *walk, __u64 record)
{
	__u64 size = record + 16 - walk->registers.value[R_SP], word = 0;

	if (!(walk->registers.known & R_BIT(R_FP)) || size - 16 > MAX_STUB_FRAME)
		return STOP_BAD_FRAME;
	/* The barrier at a method's entry pushes a word of ones before it saves the pointer. */
	if (CALL_PUSHES && walk_load(walk, record + 8, &word) && word == ~0ULL &&
	    walk_load(walk, record, &walk->registers.value[R_FP]))
		size = (size + 8) | SHAPE_UNSAVED;
	return WALK_RARE(hotspot_leave_stub, walk, size);
}

/* For a stub that has only pushed some words, if any. */
INLINE __u64 hotspot_by_pushes(struct walk *walk, __u64 slot)
{
	__u64 shape = NO_FRAME + hotspot_pushed(walk), pc = 0;

#pragma GCC unroll 1
	for (__u64 i = 0; i <= (CALL_PUSHES ? MAX_PUSHED_WORDS : 0); i++)
		if ((!i || (walk_load(walk, slot + 8 * i, &pc) &&
			    hotspot_heap_at(hotspot_facts(walk), pc))) &&
		    !WALK_RARE(hotspot_leave_stub, walk, shape + 8 * i))
			return WALK_ON;
	return STOP_BAD_FRAME;
}

/* For what lies between a call and its method: it has no frame, and is reached by any call. */
INLINE __u64 hotspot_by_passage(struct walk *walk, __u64 is_adapter)
{
	struct caller caller = hotspot_caller(walk);

	if (!hotspot_caller_by_shape(walk, NO_FRAME, &caller))
		return STOP_UNREADABLE;
	if (is_adapter && !hotspot_interprets(hotspot_facts(walk), caller.pc))
		caller.sp = hotspot_sp_before_adapter(walk, caller.pc);
	return hotspot_enter_generated(walk, &caller);
}

INLINE __u64 hotspot_by_interrupted_stub(struct walk *walk, __u64 pc)
{
	const struct hotspot_scratch *scratch = hotspot_scratch(walk);
	__u64 *text = hotspot_scratch(walk)->object.words, code = 0;

	/* Each kind of blob has its name in the VM's own text. */
	*text = BLOB_FIELD(walk, words, name);
	if (!walk_peek(walk, text, 4, *text) || walk_code(walk, pc, &code))
		return STOP_BAD_FRAME;

	__u32 name = *text;

	if (name == WORD('v', 't', 'a', 'b') || name == WORD('M', 'e', 't', 'h') ||
	    name == WORD('I', 'n', 'l', 'i'))
		return WALK_RARE(hotspot_by_passage, walk, false);
	if (name == WORD('I', '2', 'C', '/'))
		return WALK_RARE(hotspot_by_passage, walk, true);
	if (name == WORD('D', 'e', 'o', 'p') || name == WORD('U', 'n', 'c', 'o'))
		return STOP_BAD_FRAME;
	code = code_body(code);
	if (pc != scratch->blob.code && !code_is_return(code) &&
	    !(code_pushes_fp(code) && code_sets_fp(code >> 8 * PUSH_FP_LENGTH))) {
		__u64 record = walk->registers.value[code_sets_fp(code) ? R_SP : R_FP];

		if (hotspot_may_own_record(walk, record) && !hotspot_by_record(walk, record))
			return WALK_ON;
		if (!hotspot_may_lack_frame(walk))
			return STOP_BAD_FRAME;
	}
	return hotspot_by_pushes(walk, walk->registers.value[R_SP]);
}

INLINE __u64 hotspot_by_stub(struct walk *walk, __u64 pc)
{
	const struct hotspot_blob *blob = &hotspot_scratch(walk)->blob;
	__u64 code = 0;

	walk_mark(walk, HOTSPOT_STUB, blob->start, blob->size, 0);
	if (!walk->after_call)
		return WALK_RARE(hotspot_by_interrupted_stub, walk, pc);
	if (blob->frame_size) {
		__u64 size = blob->frame_size + hotspot_pushed(walk);

		/* Deoptimising builds interpreted frames, and only then says whose they are. */
		if (!walk_load(walk, walk->registers.value[R_SP] + size - 8, &code) ||
		    hotspot_interprets(hotspot_facts(walk), without_signature(code)))
			return STOP_BAD_FRAME;
		return WALK_RARE(hotspot_by_shape, walk, size);
	}
	/* No call leads to the barrier that stands in for a virtual thread's frozen frames. */
	if (!walk_code(walk, pc - 8, &code) && !code_direct_call(code) &&
	    !code_indirect_call(code)) {
		walk->doubt = walk->search.resumptions ? walk->doubt : 0;
		return hotspot_give_up(walk);
	}
	return hotspot_by_record(walk, walk->registers.value[R_FP]);
}

/* The frames above the call stub are native, and it vouches for the steps that have led to it. */
INLINE __u64 hotspot_by_call_stub(struct walk *walk, __u64 fp)
{
	struct caller caller = hotspot_caller(walk);
	__u64 size = fp + 16 - walk->registers.value[R_SP];

	walk_mark(walk, HOTSPOT_GLUE, 0, 0, 0);
	if (size > MAX_STUB_FRAME || size < 16 || !hotspot_caller_by_shape(walk, size, &caller))
		return STOP_BAD_FRAME;
	walk->doubt = walk->search.resumptions ? walk->doubt : 0;
	return hotspot_enter(walk, &caller);
}

/* Compiled methods. */

INLINE __u64 hotspot_shape(struct walk *walk, __u64 pc)
{
	struct hotspot_scratch *scratch = hotspot_scratch(walk);
	__u64 start = BLOB_FIELD(walk, words, osr_entry);
	__s64 complete = (__s16)BLOB_FIELD(walk, shorts, frame_complete);

	/* A method that is entered in a loop may have that prologue anywhere. */
	if (pc - start >= 24) {
		start = scratch->blob.code;
		if ((__s64)(pc - start) >= complete)
			return hotspot_shape_in_body(walk, pc);
	}
	if (!walk_peek(walk, &scratch->prologue, sizeof(scratch->prologue), start))
		return SHAPE_UNKNOWN;
	return hotspot_shape_in_prologue(walk, start);
}

INLINE __u64 hotspot_by_interrupted_method(struct walk *walk, __u64 pc)
{
	const struct hotspot_blob *blob = &hotspot_scratch(walk)->blob;
	__u32 id = BLOB_FIELD(walk, ints, compile_id);

	/* Its stubs lead on from its own calls. The intrinsics of method handles are all stub. */
	if (!blob->frame_size || pc - blob->start >= BLOB_FIELD(walk, ints, stubs)) {
		struct caller caller = hotspot_caller(walk);

		walk_mark(walk, HOTSPOT_GLUE, 0, 0, 0);
		if (!hotspot_caller_by_shape(walk, NO_FRAME, &caller) ||
		    (blob->frame_size && caller.pc - blob->start >= blob->size) ||
		    hotspot_enter_generated(walk, &caller))
			return hotspot_give_up(walk);
		return WALK_ON;
	}

	__u64 shape = WALK_RARE(hotspot_shape, walk, pc);

	if (shape != blob->frame_size) {
		walk_mark(walk, HOTSPOT_AT_EDGE, blob->start, id, 0);
		return WALK_RARE(hotspot_by_shape, walk, shape);
	}
	walk_mark(walk, HOTSPOT_COMPILED, blob->start, id, pc - blob->code);
	/* Some intrinsics push a few words. */
	shape += hotspot_pushed(walk);
#pragma GCC unroll 1
	for (__u64 i = 0; i <= (CALL_PUSHES ? MAX_PUSHED_WORDS / 2 : 0); i++)
		if (!WALK_RARE(hotspot_by_shape, walk, shape + 8 * i))
			return WALK_ON;
	return STOP_BAD_FRAME;
}

/* Whether the last frame has called a Java method, before its own blob is found. */
INLINE bool hotspot_calls_java(struct walk *walk)
{
	const struct hotspot_blob *blob = &hotspot_scratch(walk)->blob;
	__u64 callee = walk_frame_before(walk);

	return (blob->is_nmethod && callee - blob->start < blob->size) ||
	       hotspot_interprets(hotspot_facts(walk), callee);
}

INLINE __u64 hotspot_by_method(struct walk *walk, __u64 may_have_pushed)
{
	const struct hotspot_blob *blob = &hotspot_scratch(walk)->blob;
	__u64 pc = walk->registers.value[R_PC];

	/* A frame that waits to be deoptimised returns to a handler, and has kept its own pc. */
	if ((pc == BLOB_ADDRESS(walk, deopt_handler) ||
	     pc == BLOB_ADDRESS(walk, deopt_mh_handler)) &&
	    !walk_load(walk, walk->registers.value[R_SP] + BLOB_FIELD(walk, ints, original_pc),
		       &pc))
		return hotspot_give_up(walk);
	pc = without_signature(pc);
	if (!blob->frame_size || pc - blob->start > blob->size)
		return hotspot_give_up(walk);
	pc -= blob->code;
	walk_mark(walk,
		  (__s64)pc <= (__s16)BLOB_FIELD(walk, shorts, frame_complete) ? HOTSPOT_AT_EDGE
									       : HOTSPOT_COMPILED,
		  blob->start, BLOB_FIELD(walk, ints, compile_id), pc);
	return WALK_RARE(hotspot_by_shape, walk,
			 blob->frame_size + (may_have_pushed ? hotspot_pushed(walk) : 0));
}

/* Returns STOP_NO_INFO unless it is in an entry, and has no whole frame. */
INLINE __u64 hotspot_by_any_entry(struct walk *walk, __u64 offset)
{
	const struct hotspot_entry *entries = hotspot_facts(walk)->entries;

#pragma GCC unroll 4
	for (int i = 0; i < HOTSPOT_ENTRIES; i++)
		if (offset >= entries[i].start && offset < entries[i].end)
			return walk->after_call ? STOP_NO_INFO
						: WALK_RARE(hotspot_by_entry, walk, i);

	/* The others are intrinsics, such as Math.sin, which run on their caller's frame. */
	struct caller caller = hotspot_caller(walk);

	if (!hotspot_caller_by_shape(walk, NO_FRAME, &caller) || walk->after_call ||
	    !hotspot_interprets(hotspot_facts(walk), caller.pc))
		return hotspot_give_up(walk);
	walk_mark(walk, HOTSPOT_GLUE, 0, 0, 0);
	return hotspot_enter(walk, &caller);
}

INLINE __u64 hotspot_step(struct walk *walk, __u64 pc)
{
	const struct hotspot_facts *facts = hotspot_facts(walk);
	struct hotspot_scratch *scratch = hotspot_scratch(walk);
	__u64 offset = pc - facts->interpreter - facts->entries_start;

	if (!hotspot_heap_at(facts, pc))
		return STOP_NO_INFO;
	if (scratch->walk != walk_time(walk) + walk_salt(walk)) {
		scratch->walk = walk_time(walk) + walk_salt(walk);
		scratch->epoch = scratch->blob.size = 0;
	}
	if (offset < facts->entries_size) {
		__u64 stop = WALK_RARE(hotspot_by_any_entry, walk, offset);

		if (stop != STOP_NO_INFO)
			return stop;
	}
	if (hotspot_interprets(facts, pc))
		return WALK_RARE(hotspot_by_interpreted, walk, walk->registers.value[R_FP]);
	if (pc == facts->call_stub_return)
		return WALK_RARE(hotspot_by_call_stub, walk, walk->registers.value[R_FP]);

	bool may_have_pushed = HAS_LINK_REGISTER && !hotspot_calls_java(walk);

	if (!(walk->registers.known & R_BIT(R_SP)) || !hotspot_find_blob(walk))
		return hotspot_give_up(walk);
	if (!scratch->blob.is_nmethod)
		return hotspot_by_stub(walk, pc);
	return walk->after_call ? WALK_RARE(hotspot_by_method, walk, may_have_pushed)
				: WALK_RARE(hotspot_by_interrupted_method, walk, pc);
}
