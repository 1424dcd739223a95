/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of hotspot.h that finds what lies at an address, and which method a frame is of. */
#pragma once

#include "hotspot_facts.h"

#define HOTSPOT_METHODS 512
#define MAX_SEGMENT_HOPS 64
#define PROLOGUE_WORDS 24

struct hotspot_method {
	__u64 tag;
	__u64 bytecode;
	__u32 size;
	__u32 identity;
};

struct hotspot_blob {
	__u64 start;
	__u64 size; /* 0 if there is none */
	__u64 code;
	__u64 frame_size; /* in bytes, with the return address; or 0 */
	__u64 is_nmethod;
};

union hotspot_header {
	__u64 words[HOTSPOT_HEADER_WORDS];
	__u32 ints[HOTSPOT_HEADER_WORDS * 2];
	__u16 shorts[HOTSPOT_HEADER_WORDS * 4];
	__u8 bytes[HOTSPOT_HEADER_WORDS * 8];
};

struct hotspot_scratch {
	__u64 walk;  /* that the next three are of */
	__u64 epoch; /* changes when a class is unloaded; 0 until it is needed */
	struct hotspot_blob blob;
	union hotspot_header header;

	struct hotspot_method method; /* the last that was asked for */
	union {
		__u64 words[HOTSPOT_OBJECT_WORDS];
		__u16 shorts[HOTSPOT_OBJECT_WORDS * 4];
	} object;
	union {
		__u32 instructions[PROLOGUE_WORDS * 2];
		__u8 bytes[PROLOGUE_WORDS * 8];
	} prologue;
	struct hotspot_method methods[HOTSPOT_METHODS]; /* these outlast a walk */
};
_Static_assert(sizeof(struct hotspot_scratch) <= VM_SCRATCH_SIZE, "there is no more");

INLINE const struct hotspot_facts *hotspot_facts(struct walk *walk)
{
	return (const struct hotspot_facts *)walk_vm(walk)->facts;
}

INLINE struct hotspot_scratch *hotspot_scratch(struct walk *walk)
{
	return walk_scratch(walk);
}

/* A field of the last blob's header, as one of the union's types. */
#define BLOB_FIELD(walk, as, field)                                                           \
	(hotspot_scratch(walk)                                                                \
		 ->header.as[hotspot_facts(walk)->blob.field % sizeof(union hotspot_header) / \
			     sizeof(*hotspot_scratch(walk)->header.as)])
#define BLOB_ADDRESS(walk, field)                                                           \
	(hotspot_facts(walk)->has_offsets                                                   \
		 ? hotspot_scratch(walk)->blob.start + (__s32)BLOB_FIELD(walk, ints, field) \
		 : BLOB_FIELD(walk, words, field))

INLINE const struct hotspot_heap *hotspot_heap_at(const struct hotspot_facts *facts, __u64 address)
{
#pragma GCC unroll 3
	for (int i = 0; i < HOTSPOT_HEAPS; i++)
		if (address - facts->heaps[i].start < facts->heaps[i].size)
			return &facts->heaps[i];
	return 0;
}

INLINE bool hotspot_interprets(const struct hotspot_facts *facts, __u64 address)
{
	return address - facts->interpreter < facts->interpreter_size;
}

/* Where the block that holds an address starts; or 0. */
INLINE __u64 hotspot_find_block(struct walk *walk, __u64 address)
{
	const struct hotspot_facts *facts = hotspot_facts(walk);
	const struct hotspot_heap *heap = hotspot_heap_at(facts, address);

	if (!heap)
		return 0;

	__u64 shift = facts->segment_shift % 16, segment = (address - heap->start) >> shift;
	__u8 *back = hotspot_scratch(walk)->prologue.bytes;

#pragma GCC unroll 1
	for (int i = 0; i < MAX_SEGMENT_HOPS; i++) {
		if (!walk_peek(walk, back, 1, heap->map + segment) || *back == 0xff)
			return 0;
		if (!*back)
			return heap->start + (segment << shift);
		segment -= *back;
	}
	return 0;
}

/* Makes it the last blob, if the block is in use and holds the last frame's address. */
INLINE __u64 hotspot_read_blob(struct walk *walk, __u64 block)
{
	const struct hotspot_facts *facts = hotspot_facts(walk);
	struct hotspot_scratch *scratch = hotspot_scratch(walk);
	struct hotspot_blob *blob = &scratch->blob;
	__u64 size = facts->block_header_size + facts->nmethod_size;

	blob->size = 0;
	OPAQUE(size);
	if (size > sizeof(scratch->header))
		return false;
	/* A small stub may end with the last page that is in use. */
	if (!walk_peek(walk, &scratch->header, size, block) &&
	    !walk_peek(walk, &scratch->header, 128, block))
		return false;
	blob->start = block + facts->block_header_size;
	if (BLOB_FIELD(walk, bytes, used) != 1 ||
	    walk_address(walk) - blob->start >= BLOB_FIELD(walk, ints, size))
		return false;

	__s64 words = (__s32)BLOB_FIELD(walk, ints, frame_size);

	blob->size = BLOB_FIELD(walk, ints, size);
	blob->code = BLOB_ADDRESS(walk, code);
	blob->frame_size = words >= 2 ? words * 8 : 0;
	blob->is_nmethod = BLOB_FIELD(walk, shorts, header_size) == facts->nmethod_size;
	return true;
}

/* The same for whichever block that is. Code is freed, so what is remembered is only a hint. */
INLINE bool hotspot_find_blob(struct walk *walk)
{
	const struct hotspot_blob *blob = &hotspot_scratch(walk)->blob;
	__u64 address = walk_address(walk);

	if (address - blob->start < blob->size)
		return true;

	__u64 distance = walk_recall(walk);

	if (distance && WALK_RARE(hotspot_read_blob, walk, address - distance))
		return true;

	__u64 block = WALK_RARE(hotspot_find_block, walk, address);

	if (!block || !WALK_RARE(hotspot_read_blob, walk, block))
		return false;
	walk_remember(walk, address - block);
	return true;
}

INLINE bool hotspot_follow(struct walk *walk, __u64 *pointer, __u64 offset)
{
	return walk_peek(walk, pointer, sizeof(*pointer), *pointer + offset);
}

/* Fills in the last method, but for its tag. */
INLINE __u64 hotspot_read_method(struct walk *walk, __u64 address)
{
	const struct hotspot_facts *facts = hotspot_facts(walk);
	struct hotspot_scratch *scratch = hotspot_scratch(walk);
	__u64 *pointer = &scratch->method.bytecode;

	*pointer = address;
	if (address % 8 || !hotspot_follow(walk, pointer, facts->const_method) ||
	    !walk_peek(walk, &scratch->object, 48, *pointer))
		return false;
	*pointer += facts->const_method_size;
	scratch->method.size = scratch->object.shorts[facts->code_size % 64 / 2];
	scratch->method.identity = HOTSPOT_ANY_IDENTITY;

	__u64 name_index = scratch->object.shorts[facts->name_index % 64 / 2];

	scratch->object.words[0] = scratch->object.words[facts->constants % 64 / 8];
	pointer = scratch->object.words;
	if (hotspot_follow(walk, pointer, facts->holder) &&
	    hotspot_follow(walk, pointer, facts->class_name) &&
	    walk_peek(walk, pointer + 1, 8, *pointer))
		scratch->method.identity =
			hotspot_identity(facts, pointer[0], pointer[1], name_index);
	return true;
}

/*
 * Makes it the last method. That takes five reads, so methods are remembered until the VM next
 * unloads a class; or, if it does not count those, for one walk.
 */
INLINE __u64 hotspot_find_method(struct walk *walk, __u64 address)
{
	struct hotspot_scratch *scratch = hotspot_scratch(walk);

	if (!scratch->epoch) {
		if (!walk_peek(walk, &scratch->epoch, 8, hotspot_facts(walk)->unloaded_classes))
			scratch->epoch = walk_time(walk);
		scratch->epoch = (scratch->epoch + walk_salt(walk)) * 0xd6e8feb86659fd93 | 1;
	}

	__u64 tag = address + scratch->epoch;
	struct hotspot_method *known =
		&scratch->methods[(address * 0x9e3779b97f4a7c15 >> 32) % HOTSPOT_METHODS];

	if (known->tag == tag) {
		scratch->method = *known;
		return true;
	}
	if (!WALK_RARE(hotspot_read_method, walk, address))
		return false;
	scratch->method.tag = tag;
	if (scratch->method.identity != HOTSPOT_ANY_IDENTITY)
		*known = scratch->method;
	return true;
}
