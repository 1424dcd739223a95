/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * An unwind table: for each byte of code in one file, the rule that finds the caller's frame.
 *
 * Code is addressed by its offset in the file, not by its ELF address. A mapping then gives the
 * key directly, whatever the linker did with the segments, and no load bias is ever computed.
 *
 * A table is one array of 32-bit words, the same in a worker, in the daemon and in the kernel:
 *
 *	struct table_header
 *	struct rule	rules[rule_count]
 *	__u32		first_row[page_count + 1]	of each 4 KiB page of code
 *	__u32		rows[row_count]			in order of offset
 *
 * A row holds until the next one, across pages. The first page has a row at offset 0, and rule 0
 * is RULE_NONE, which also stands for everything outside the pages.
 */
#pragma once

#include "arch.h"

enum rule_kind {
	RULE_NONE,   /* no information: the walker may try the frame pointer */
	RULE_STEP,   /* CFA = cfa_reg + cfa_offset */
	RULE_DEREF,  /* CFA = *(cfa_reg + cfa_offset + 8 * cfa_index) + cfa_addend */
	RULE_CLONE,  /* just after clone(2): OUTERMOST in the child, whose result is 0, else STEP */
	RULE_SWITCH, /* as STEP, but the caller may be on another stack, at any address */
	RULE_LEAP,   /* as SWITCH, but a guess: it passes over the caller, to reach the next */
	RULE_SIGNAL, /* sp points at a signal frame, which holds every register of the caller */
	RULE_OUTERMOST,	  /* the root of a stack */
	RULE_UNSUPPORTED, /* the file has a rule, but none of these can express it */
	/* As STEP and DEREF, but the caller may be on another stack, and may have made no call. */
	RULE_HOP,
	RULE_HOP_DEREF,
	/*
	 * Back from Go's system stack: CFA = the goroutine's sp + cfa_offset. If cfa_reg is sp,
	 * the two words at sp + cfa_addend are g, and that sp's depth in its stack, which may have
	 * moved. Otherwise it is g.sched.sp, and g is the word at cfa_reg's m + cfa_addend.
	 */
	RULE_GOROUTINE,
	RULE_UNREAD,  /* the file has no rule, and its instructions have yet to be followed */
	RULE_DERIVED, /* as STEP and DEREF, but from instructions, so the step is checked */
	RULE_DERIVED_DEREF,
	/*
	 * As STEP, in one of V8's builtins. Where that has a frame, V8's step is tried first.
	 * Without a return address, the frame pointer is still the caller's.
	 */
	RULE_BUILTIN,
	RULE_KINDS,
};

/*
 * Where the caller's value of a register is. A register's own number means "unchanged".
 *
 *	reg			value = reg + offset
 *	FROM_MEMORY | reg	value = *(reg + offset), most often with reg = R_CFA
 */
#define FROM_REG_MASK 0x3f
#define FROM_MEMORY 0x40
#define FROM_NOWHERE FROM_REG_MASK /* also, as cfa_index, "no index" */
/* As a derived rule's cfa_index: no index, but sp is added last. */
#define CFA_ABOVE_SP FROM_MEMORY

/* Fields that a kind does not use are zero, so that equal rules are equal bytes. */
struct rule {
	__u8 kind;
	__u8 cfa_reg;
	__u8 cfa_index;
	__u8 ra_from;
	__u8 fp_from;
	__u8 bx_from;
	__s16 cfa_addend;
	__s32 cfa_offset;
	__s32 ra_offset;
	__s32 fp_offset;
	__s32 bx_offset;
};
_Static_assert(sizeof(struct rule) == 24, "a rule and its tag fill half a cache line");

INLINE int rule_loads_cfa(const struct rule *rule)
{
	return rule->kind == RULE_DEREF || rule->kind == RULE_HOP_DEREF ||
	       rule->kind == RULE_DERIVED_DEREF;
}

INLINE int rule_is_derived(const struct rule *rule)
{
	return rule->kind == RULE_DERIVED || rule->kind == RULE_DERIVED_DEREF;
}

INLINE int rule_may_switch_stacks(const struct rule *rule)
{
	return rule->kind == RULE_SWITCH || rule->kind == RULE_LEAP || rule->kind == RULE_HOP ||
	       rule->kind == RULE_HOP_DEREF;
}

struct table_header {
	__u32 first_page; /* file offset >> TABLE_PAGE_SHIFT */
	__u32 page_count;
	__u32 rule_count;
	__u32 row_count;
};
_Static_assert(sizeof(struct table_header) == 16, "rules must stay 8-byte aligned");

#define TABLE_PAGE_SHIFT 12
#define TABLE_PAGE_MASK ((1U << TABLE_PAGE_SHIFT) - 1)
#define TABLE_MAX_RULES (1U << (32 - TABLE_PAGE_SHIFT))
#define TABLE_MAX_BYTES (256U << 20)

#define ROW(offset, rule) ((__u32)(rule) << TABLE_PAGE_SHIFT | ((offset)&TABLE_PAGE_MASK))
#define ROW_OFFSET(row) ((row)&TABLE_PAGE_MASK)
#define ROW_RULE(row) ((row) >> TABLE_PAGE_SHIFT)

/* Where each part starts, in words. */
#define RULE_WORDS (sizeof(struct rule) / 4)
#define TABLE_RULES (sizeof(struct table_header) / 4)
#define TABLE_PAGES(header) (TABLE_RULES + (__u64)(header)->rule_count * RULE_WORDS)
#define TABLE_ROWS(header) (TABLE_PAGES(header) + (header)->page_count + 1)
#define TABLE_WORDS(header) (TABLE_ROWS(header) + (header)->row_count)
