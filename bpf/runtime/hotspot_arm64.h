/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of hotspot.h that knows the instructions which HotSpot generates for arm64. */
#pragma once

#define HOTSPOT_METHOD_REGISTER 12
#define HOTSPOT_BYTECODE_REGISTER 22
#define HOTSPOT_BYTECODE_SLOT (-72) /* from the frame pointer */

#define A64_PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define A64_SAVE_RECORD 0xa9007bfd /* stp x29, x30, [sp, #N] */
#define A64_LOAD_RECORD 0xa9407bfd /* ldp x29, x30, [sp, #N] */
#define A64_PAIR_OFFSET 0x003f8000
#define A64_COPY_SP 0x910003e0 /* mov xN, sp */
#define A64_ADD_TO_SP 0x910003ff
#define A64_SUBTRACT_FROM_SP 0xd10003ff
#define A64_AMOUNT 0x003ffc00
#define WINDOW (PROLOGUE_WORDS * 2) /* the instructions that are read at once */

INLINE bool hotspot_read_window(struct walk *walk, __u64 start)
{
	return walk_peek(walk, &hotspot_scratch(walk)->prologue, 4ULL * WINDOW, start);
}

/* Of the instructions that were read, the first `count` have run. */
INLINE __u64 hotspot_find_growth(struct walk *walk, __u64 count)
{
	const struct hotspot_scratch *scratch = hotspot_scratch(walk);
	__u64 shape = SHAPE_UNSAVED;

#pragma GCC unroll 1
	for (__u64 i = 0; i < WINDOW; i++) {
		__u32 instruction = scratch->prologue.instructions[i];

		if (i >= count)
			break;
		if ((instruction & ~A64_PAIR_OFFSET) == A64_SAVE_RECORD)
			return scratch->blob.frame_size;
		if (instruction == A64_PUSH_RECORD)
			shape = 16;
		else if ((instruction & ~A64_AMOUNT) == A64_SUBTRACT_FROM_SP ||
			 (instruction & 0xffe0ffff) == 0xcb2063ff) /* or by a register */
			shape = scratch->blob.frame_size | (shape & SHAPE_UNSAVED);
	}
	return count <= WINDOW || shape == scratch->blob.frame_size ? shape : SHAPE_UNKNOWN;
}

/*
 * An epilogue loads the record and gives up the frame, or gives up the rest and pops the record. It
 * then polls for a safepoint, with no jump on the way.
 */
INLINE __u64 hotspot_shape_in_body(struct walk *walk, __u64 pc)
{
	const __u32 *code = hotspot_scratch(walk)->prologue.instructions;
	__u64 size = hotspot_scratch(walk)->blob.frame_size;

	if (!hotspot_read_window(walk, pc - 4ULL * (WINDOW - 1)))
		return SHAPE_UNKNOWN;
	if (code_pops_record(code[WINDOW - 1]))
		return 16;
#pragma GCC unroll 1
	for (int i = WINDOW - 2; i >= 0; i--) {
		if (code_ends_block(code[i]))
			break;
		if (code_pops_record(code[i]))
			return NO_FRAME;
		if (code[i] == (A64_LOAD_RECORD | (size - 16) / 8 << 15))
			return i == WINDOW - 2 ? size | SHAPE_UNSAVED : NO_FRAME;
	}
	return size;
}

/*
 * A prologue takes the frame and then saves the record in it, or pushes the record and then takes
 * the rest. `start` is where the code that was read begins. An empty method ends within that reach.
 */
INLINE __u64 hotspot_shape_in_prologue(struct walk *walk, __u64 start)
{
	__u64 shape = WALK_RARE(hotspot_find_growth, walk, (walk_address(walk) - start) / 4);

	return shape == hotspot_scratch(walk)->blob.frame_size
		       ? hotspot_shape_in_body(walk, walk_address(walk))
		       : shape;
}

/* How many bytes an instruction takes off the stack. A push gives a negative number. */
INLINE __u64 hotspot_pops(struct walk *walk, __u64 code)
{
	__u64 size = code >> 30 & 3, is_vector = code >> 26 & 1;

	(void)walk;
	if ((code & ~A64_AMOUNT) == A64_ADD_TO_SP)
		return code >> 10 & 0xfff;
	if ((code & ~A64_AMOUNT) == A64_SUBTRACT_FROM_SP)
		return -(code >> 10 & 0xfff);
	if ((code & 0x3a8003e0) == 0x288003e0) /* ldp or stp, which moves sp */
		return (__u64)((__s64)(code << 42) >> 57) << (2 + (is_vector ? size : size / 2));
	if ((code & 0x3b2007e0) == 0x380007e0) /* the same of ldr or str */
		return (__s64)(code << 43) >> 55;
	if ((code & 0xbfff03e0) == 0x0cdf03e0) /* ld1 of one to four vectors: a digit for each */
		return (0x20013000400 >> (code >> 12 & 15) * 4 & 15) << (3 + size);
	return 0;
}

/* The most that the next instructions take off the stack, short of a jump or an epilogue. */
INLINE __u64 hotspot_find_pushed(struct walk *walk, __u64 count)
{
	const __u32 *code = hotspot_scratch(walk)->prologue.instructions;
	__s64 popped = 0, most = 0;

	if (!hotspot_read_window(walk, walk->registers.value[R_PC]))
		return 0;
#pragma GCC unroll 1
	for (__u64 i = 0; i < WINDOW - 1; i++) {
		bool is_call = code[i] >> 26 == 0x25 || code_indirect_call((__u64)code[i] << 32);

		if (i >= count || (code_ends_block(code[i]) && !is_call) ||
		    code_pops_record(code[i + 1]) ||
		    (code[i] & ~A64_PAIR_OFFSET) == A64_LOAD_RECORD)
			break;
		popped += (__s64)WALK_RARE(hotspot_pops, walk, code[i]);
		most = popped > most ? popped : most;
	}
	return most;
}

/*
 * The bytes that the last frame has beyond its size. Compiled code pushes two words to call native
 * code, and saves registers around its barriers. A stub's size, if it has one, counts the registers
 * but not the two words, which it drops first.
 */
INLINE __u64 hotspot_pushed(struct walk *walk)
{
	const struct hotspot_blob *blob = &hotspot_scratch(walk)->blob;

	return WALK_RARE(hotspot_find_pushed, walk,
			 blob->frame_size && !blob->is_nmethod ? 1 : WINDOW);
}

INLINE bool hotspot_has_called(struct walk *walk)
{
	const struct hotspot_blob *blob = &hotspot_scratch(walk)->blob;

	return without_signature(walk->registers.value[R_RETURN]) - blob->start < blob->size;
}

/* Many stubs have no frame, and the frame pointer is then that of any older one. */
INLINE bool hotspot_may_own_record(struct walk *walk, __u64 record)
{
	__u64 saved = 0;

	if (!walk_load(walk, record + 8, &saved))
		return false;
	saved = without_signature(saved);
	return hotspot_has_called(walk)
		       ? hotspot_heap_at(hotspot_facts(walk), saved) != 0
		       : saved == without_signature(walk->registers.value[R_RETURN]);
}

INLINE bool hotspot_may_lack_frame(struct walk *walk)
{
	return !hotspot_scratch(walk)->blob.frame_size && !hotspot_has_called(walk);
}

INLINE __u64 hotspot_sender_sp(struct walk *walk)
{
	return walk->registers.value[hotspot_facts(walk)->sender_sp_register % 32];
}

/* The caller of an entry that has yet to set the frame pointer. */
INLINE bool hotspot_caller_of_entry(struct walk *walk, const struct hotspot_entry *entry,
				    __u64 offset, struct caller *caller)
{
	(void)entry, (void)offset;
	caller->pc = without_signature(walk->registers.value[R_RETURN]);
	caller->sp = hotspot_sender_sp(walk);
	return true;
}

/* Whether the frame's fixed part is yet to be written in full, so that its sender's sp may be. */
INLINE bool hotspot_is_opening(struct walk *walk, const struct hotspot_entry *entry, __u64 offset)
{
	(void)walk;
	return offset <= entry->taken;
}

INLINE bool hotspot_has_saved_sender(struct walk *walk)
{
	(void)walk;
	return false;
}

/*
 * The interpreter pops the record, runs and sp, xN, #-16, and returns. For a native method it has
 * mov sp, xN in the middle.
 */
INLINE bool hotspot_caller_of_exit(struct walk *walk, struct caller *caller)
{
	__u64 pc = walk_address(walk), code = 0;

	caller->pc = walk->registers.value[R_RETURN];
	caller->sp = walk->registers.value[R_SP];
	if (walk_code(walk, pc, &code) ||
	    (code_pops_record(code) &&
	     (!walk_load(walk, caller->sp, &caller->fp) ||
	      !walk_load(walk, caller->sp + 8, &caller->pc) || walk_code(walk, pc + 4, &code))))
		return false;
	caller->pc = without_signature(caller->pc);
	if ((code & 0xfffffc1f) != 0x927cec1f && (code & 0xfffffc1f) != 0x9100001f)
		return code_is_return(code);
	caller->sp = walk->registers.value[code >> 5 & 31] & -16ULL;
	return code_is_return(code >> 32);
}

/*
 * The adapter that leads to the interpreter keeps sp as an entry does, and then makes room. Until
 * then, that register may still have an older frame's. Gives 0 while it patches its caller.
 */
INLINE __u64 hotspot_sp_before_adapter(struct walk *walk, __u64 return_address)
{
	const __u32 *code = hotspot_scratch(walk)->prologue.instructions;
	__u32 keeps_sp = A64_COPY_SP | hotspot_facts(walk)->sender_sp_register;

	(void)return_address;
	if (hotspot_has_called(walk) ||
	    !hotspot_read_window(walk, walk_address(walk) - 4ULL * WINDOW))
		return 0;
#pragma GCC unroll 1
	for (int i = WINDOW - 1; i >= 0; i--) {
		if (code[i] == keeps_sp)
			return hotspot_sender_sp(walk);
		if (code[i] == A64_PUSH_RECORD)
			return 0;
		if (code_ends_block(code[i]) || code_pops_record(code[i]))
			return walk->registers.value[R_SP];
	}
	return 0;
}
