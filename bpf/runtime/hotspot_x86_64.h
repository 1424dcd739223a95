/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of hotspot.h that knows the instructions which HotSpot generates for x86-64. */
#pragma once

#define HOTSPOT_METHOD_REGISTER R_BX
#define HOTSPOT_BYTECODE_REGISTER R_13
#define HOTSPOT_BYTECODE_SLOT (-64) /* from the frame pointer */

/* The length of sub $size,%rsp (`operation` 0xec) or add $size,%rsp (0xc4); or 0. */
INLINE __u64 hotspot_moves_sp(__u64 code, __u64 operation, __u64 size)
{
	if (size < 128 && (__u32)code == (size << 24 | operation << 16 | 0x8348))
		return 4;
	return code << 8 == (size << 24 | operation << 16 | 0x8148) << 8 ? 7 : 0;
}

/* Where the prologue that was read takes its frame; or beyond its end. */
INLINE __u64 hotspot_find_growth(struct walk *walk, __u64 unused)
{
	const struct hotspot_scratch *scratch = hotspot_scratch(walk);
	__u64 size = scratch->blob.frame_size, code = 0, at = 0;

	(void)unused;
#pragma GCC unroll 1
	for (; at < sizeof(scratch->prologue); at++) {
		code = code >> 8 | (__u64)scratch->prologue.bytes[at] << 56;

		__u64 amount = code & 0x200 ? code >> 24 & 0xff : code >> 24 & 0xffffffff;

		if ((code & 0xfffdff) == 0xec8148 && ((size - 8 - amount) & ~8ULL) == 0)
			return at - 7;
	}
	return at;
}

/*
 * A prologue is push %rbp; perhaps mov %rsp,%rbp; sub $N,%rsp. Or it is the sub, and then a move of
 * %rbp into the frame. `start` is where the code that was read begins.
 */
INLINE __u64 hotspot_shape_in_prologue(struct walk *walk, __u64 start)
{
	__u64 size = hotspot_scratch(walk)->blob.frame_size, pc = walk_address(walk), code = 0;
	__u64 growth = WALK_RARE(hotspot_find_growth, walk, 0);

	if (growth >= PROLOGUE_WORDS * 8 || walk_code(walk, start + growth, &code))
		return SHAPE_UNKNOWN;
	growth += start;

	__u64 length = hotspot_moves_sp(code, 0xec, size - 8);

	if (length)
		return pc <= growth	       ? NO_FRAME
		       : pc == growth + length ? size | SHAPE_UNSAVED
					       : size;
	if (pc > growth)
		return size;
	if (walk_code(walk, pc, &code))
		return SHAPE_UNKNOWN;
	return pc == growth || (pc + 3 == growth && code_sets_fp(code)) ? 16 : NO_FRAME;
}

/* Whether it is one of the instructions by which a method polls for a safepoint and returns. */
INLINE bool hotspot_is_leaving(__u64 code, __u64 next)
{
	return (__u8)code == 0xc3 ||
	       /* cmp N(%r15),%rsp, and the ja after it */
	       (code & 0x3fffff) == 0x273b49 ||
	       ((__u16)code == 0x870f && (__u8)(code >> 48) == 0xc3) ||
	       /* Before 16: mov N(%r15),%r10, and test %eax,(%r10) */
	       (__u32)code == 0xc3028541 ||
	       ((code & 0xffffff) == 0x978b4d && code >> 56 == 0x41 &&
		(next & 0xffffff) == 0xc30285);
}

/* An epilogue is add $N,%rsp; pop %rbp. A native method's is leave, and a test for exceptions. */
INLINE __u64 hotspot_shape_in_body(struct walk *walk, __u64 pc)
{
	__u64 size = hotspot_scratch(walk)->blob.frame_size;
	__u64 *code = hotspot_scratch(walk)->object.words;

	if (!walk_peek(walk, code, 24, pc - 8))
		return SHAPE_UNKNOWN;

	__u64 before = code[0], here = code[1];

	if (code_pops_fp(here) && (hotspot_moves_sp(before >> 32, 0xc4, size - 16) == 4 ||
				   hotspot_moves_sp(before >> 8, 0xc4, size - 16) == 7))
		return 16;
	if (code_pops_fp(before >> 56) && (hotspot_moves_sp(before >> 24, 0xc4, size - 16) == 4 ||
					   hotspot_moves_sp(before, 0xc4, size - 16) == 7))
		return NO_FRAME;
	/* cmp $0,8(%r15) after a leave, and the jne after that */
	if ((before >> 56 == 0xc9 && (here & 0xfffffdff) == 0x087f8149) ||
	    ((__u16)here == 0x850f && (__u8)(here >> 48) == 0xc3))
		return NO_FRAME;
	return hotspot_is_leaving(here, code[2]) ? NO_FRAME : size;
}

/* The code does not tell what a frame has pushed, so the step tries one word after another. */
INLINE __u64 hotspot_pushed(struct walk *walk)
{
	(void)walk;
	return 0;
}

/* Stubs keep the frame pointer, and only the return address can tell of one that does not. */
INLINE bool hotspot_may_own_record(struct walk *walk, __u64 record)
{
	(void)walk, (void)record;
	return true;
}

INLINE bool hotspot_may_lack_frame(struct walk *walk)
{
	(void)walk;
	return true;
}

/* The caller of an entry that has yet to set the frame pointer. */
INLINE bool hotspot_caller_of_entry(struct walk *walk, const struct hotspot_entry *entry,
				    __u64 offset, struct caller *caller)
{
	__u64 sp = walk->registers.value[R_SP];

	caller->sp = walk->registers.value[R_13];
	/* It ends with push %rax; push %rbp; mov %rsp,%rbp. */
	if (offset < entry->taken)
		return walk_load(walk, sp, &caller->pc);
	caller->pc = walk->registers.value[R_AX];
	return true;
}

/* Whether the frame's fixed part is yet to be written in full, so that its sender's sp may be. */
INLINE bool hotspot_is_opening(struct walk *walk, const struct hotspot_entry *entry, __u64 offset)
{
	(void)entry, (void)offset;
	return walk->registers.value[R_FP] - walk->registers.value[R_SP] < -HOTSPOT_BYTECODE_SLOT;
}

INLINE bool hotspot_has_saved_sender(struct walk *walk)
{
	return walk->registers.value[R_SP] < walk->registers.value[R_FP];
}

/*
 * After its leave, the interpreter runs pop %r13; mov %rbx,%rsp; and in the end jmp *%r13. For a
 * native method it has rdi and r11 in their place. From 25, a movb to the thread comes first.
 */
INLINE bool hotspot_caller_of_exit(struct walk *walk, struct caller *caller)
{
	const struct registers *registers = &walk->registers;
	__u64 code = 0;

	if (walk_code(walk, walk_address(walk), &code) ||
	    ((code & 0xffffff) == 0x87c641 && walk_code(walk, walk_address(walk) + 8, &code)))
		return false;

	bool pops = (code & 0xffffffffff) == 0xe38b485d41 || (__u32)code == 0xe38b495f;
	bool is_native = (__u32)code == 0xe38b495f || (code & 0xffffffffff) == 0xe7ffe38b49 ||
			 (__u16)code == 0xe7ff;

	caller->pc = registers->value[is_native ? R_DI : R_13];
	caller->sp = registers->value[is_native ? R_11 : R_BX];
	return caller->sp - registers->value[R_SP] <= MAX_ARGUMENT_BYTES &&
	       (!pops || walk_load(walk, registers->value[R_SP], &caller->pc)) &&
	       hotspot_heap_at(hotspot_facts(walk), caller->pc);
}

/* The adapter that leads to the interpreter keeps the return address and sp as an entry does. */
INLINE __u64 hotspot_sp_before_adapter(struct walk *walk, __u64 return_address)
{
	const struct registers *registers = &walk->registers;

	if (registers->value[R_AX] == return_address &&
	    registers->value[R_13] - registers->value[R_SP] - 8 < MAX_ARGUMENT_BYTES)
		return registers->value[R_13];
	return registers->value[R_SP] + 8;
}
