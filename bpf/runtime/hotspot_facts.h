/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the reader tells HotSpot's step of a process, and the marks that it gets back. */
#pragma once

#include "vm.h"

#define HOTSPOT_HEAPS 3
#define HOTSPOT_ENTRIES 4
#define HOTSPOT_HEADER_WORDS 64 /* of a block of code, up to the last field that is wanted */
#define HOTSPOT_OBJECT_WORDS 8	/* the same, of a ConstMethod */

/* A part of the code cache. Its map has a byte for each segment: how far back its block starts. */
struct hotspot_heap {
	__u64 start;
	__u64 size;
	__u64 map;
};

/* Code by which the interpreter builds a method's frame. All are counted from the first entry. */
struct hotspot_entry {
	__u16 start;
	__u16 taken;  /* x86-64: rax has the return address from here. arm64: sp is saved here */
	__u16 linked; /* from here, the frame pointer is the new frame's */
	__u16 end;
};

/* From the start of a block. */
struct hotspot_blob_fields {
	__u16 used, name, size, header_size, frame_size, frame_complete, code;
	__u16 compile_id, deopt_handler, deopt_mh_handler, original_pc, stubs, osr_entry;
};

struct hotspot_facts {
	struct hotspot_heap heaps[HOTSPOT_HEAPS];
	__u64 interpreter;
	__u64 call_stub_return;
	__u64 unloaded_classes; /* where they are counted; or 0 */

	/* These are counted from the start of the interpreter. */
	__u32 interpreter_size;
	__u32 entries_start, entries_size; /* all of them, also those that build no frame */
	__u32 returns_start, returns_size; /* where calls come back to */
	struct hotspot_entry entries[HOTSPOT_ENTRIES];

	struct hotspot_blob_fields blob;
	__u16 nmethod_size;
	__u8 block_header_size;
	__u8 segment_shift;
	__u8 has_offsets; /* where earlier versions have pointers into a blob */
	__u8 sender_sp_register;

	__u8 const_method;		       /* in a Method */
	__u8 constants, code_size, name_index; /* in a ConstMethod */
	__u8 const_method_size;		       /* its bytecode follows */
	__u8 holder;			       /* in a ConstantPool */
	__u8 class_name;		       /* in a Klass */
	__u8 references_shift;		       /* of the 16 bits that change, in a Symbol */
};
_Static_assert(sizeof(struct hotspot_facts) <= VM_FACTS_SIZE, "a struct vm must hold it");

enum hotspot_mark {
	HOTSPOT_INTERPRETED, /* a Method, its identity, and the index of a bytecode */
	HOTSPOT_COMPILED,    /* an nmethod, its compile id, and the offset of an instruction */
	HOTSPOT_AT_EDGE,     /* the same, but it is building its frame, or has left it */
	HOTSPOT_STUB,	     /* a blob, and its size */
	HOTSPOT_GLUE,	     /* it is not shown */
	HOTSPOT_GAP,	     /* it stands for frames that cannot be told */
};

/*
 * Classes are unloaded, and the next ones take their addresses. But each Symbol begins with a hash
 * that is drawn at random, so that of the class's name tells them apart.
 */
INLINE __u32 hotspot_identity(const struct hotspot_facts *facts, __u64 symbol, __u64 first_word,
			      __u64 name_index)
{
	__u64 hash = first_word & ~(0xffffULL << facts->references_shift % 64);

	hash = (hash * 0x9e3779b97f4a7c15 ^ symbol ^ name_index << 48) * 0xd6e8feb86659fd93;
	return hash >> 32 | 1;
}

/* A class whose name lies in a page of the shared archive that was never touched. */
#define HOTSPOT_ANY_IDENTITY 0

/* The parts of the step that BPF makes functions of their own. */
/* clang-format off */
#if HAS_LINK_REGISTER
#define HOTSPOT_MACHINE_STEPS(X) X(hotspot_pops) X(hotspot_find_pushed)
#else
#define HOTSPOT_MACHINE_STEPS(X)
#endif
#define HOTSPOT_STEPS(X)                                                                   \
	X(hotspot_step) X(hotspot_by_shape) X(hotspot_by_call_stub)                        \
	X(hotspot_find_block) X(hotspot_read_blob)                                         \
	X(hotspot_find_method) X(hotspot_read_method)                                      \
	X(hotspot_by_interpreted) X(hotspot_leave_interpreted) X(hotspot_is_innermost)     \
	X(hotspot_by_any_entry) X(hotspot_by_entry) X(hotspot_by_exit)                     \
	X(hotspot_by_interrupted_stub) X(hotspot_calls_stub)                               \
	X(hotspot_leave_stub) X(hotspot_by_passage)                                        \
	X(hotspot_by_method) X(hotspot_by_interrupted_method)                              \
	X(hotspot_shape) X(hotspot_find_growth) HOTSPOT_MACHINE_STEPS(X)
/* clang-format on */
