/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of hotspot.h that knows the instructions which HotSpot generates for arm64. */
#pragma once

#define HOTSPOT_METHOD_REGISTER 12
#define HOTSPOT_BYTECODE_REGISTER 22
#define HOTSPOT_BYTECODE_SLOT (-72) /* from the frame pointer */

#define A64_POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define A64_PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define A64_ADD_TO_SP 0x910003ff
#define A64_SUBTRACT_FROM_SP 0xd10003ff
#define A64_AMOUNT 0x003ffc00
#define EPILOGUE_INSTRUCTIONS 6

/* Of the instructions that were read, the first `count` have run. */
INLINE __u64 hotspot_find_growth(struct walk *walk, __u64 count)
{
	const struct hotspot_scratch *scratch = hotspot_scratch(walk);
	__u64 shape = SHAPE_UNSAVED;

#pragma GCC unroll 1
	for (__u64 i = 0; i < PROLOGUE_WORDS * 2 && i < count; i++) {
		__u32 instruction = scratch->prologue.instructions[i];

		if ((instruction & 0xffc07fff) == 0xa9007bfd) /* stp x29, x30, [sp, #N] */
			return scratch->blob.frame_size;
		if (instruction == A64_PUSH_RECORD)
			shape = 16;
		else if ((instruction & 0xdfffffff & ~A64_AMOUNT) == A64_SUBTRACT_FROM_SP ||
			 (instruction & 0xffe0ffff) == 0xcb2063ff) /* or by a register */
			shape = scratch->blob.frame_size | (shape & SHAPE_UNSAVED);
	}
	return shape;
}

/*
 * A prologue takes the frame and then saves the record in it, or pushes the record and then takes
 * the rest. `start` is where the code that was read begins.
 */
INLINE __u64 hotspot_shape_in_prologue(struct walk *walk, __u64 start)
{
	return WALK_RARE(hotspot_find_growth, walk, (walk_address(walk) - start) / 4);
}

/* An epilogue is the reverse, and then polls for a safepoint, with no jump on the way. */
INLINE __u64 hotspot_shape_in_body(struct walk *walk, __u64 pc)
{
	struct hotspot_scratch *scratch = hotspot_scratch(walk);
	const __u32 *code = scratch->prologue.instructions;
	__u64 size = scratch->blob.frame_size;

	if (!walk_peek(walk, &scratch->prologue, 4ULL * (EPILOGUE_INSTRUCTIONS + 1),
		       pc - 4ULL * EPILOGUE_INSTRUCTIONS))
		return SHAPE_UNKNOWN;
	if (code[EPILOGUE_INSTRUCTIONS] == A64_POP_RECORD)
		return 16;
#pragma GCC unroll 1
	for (int i = EPILOGUE_INSTRUCTIONS - 1; i >= 0; i--) {
		if (code[i] == A64_POP_RECORD || code[i] == (A64_ADD_TO_SP | size << 10))
			return NO_FRAME;
		if ((code[i] & 0x7c000000) == 0x14000000 ||
		    code[i] >> 25 == 0x6b) /* b, bl, br, ret */
			break;
	}
	return size;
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

/* After it has popped the record, the interpreter runs and sp, xN, #-16; and ret. */
INLINE bool hotspot_caller_of_exit(struct walk *walk, struct caller *caller)
{
	__u64 code = 0;

	caller->pc = without_signature(walk->registers.value[R_RETURN]);
	caller->sp = walk->registers.value[R_SP];
	if (walk_code(walk, walk_address(walk), &code))
		return false;
	code = code_body(code);
	if ((code & 0xfffffc1f) != 0x927cec1f)
		return code_is_return(code);
	caller->sp = walk->registers.value[code >> 5 & 31] & -16ULL;
	return true;
}

/* The adapter that leads to the interpreter keeps sp as an entry does, and then makes room. */
INLINE __u64 hotspot_sp_before_adapter(struct walk *walk, __u64 return_address)
{
	__u64 sp = walk->registers.value[R_SP], sender = hotspot_sender_sp(walk);

	(void)return_address;
	return sender - sp < MAX_ARGUMENT_BYTES ? sender : sp;
}
