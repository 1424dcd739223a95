#include "runtime/v8/positions.h"

#define SCALES 3 /* of operands. The first two opcodes are prefixes that choose the wider ones */

static int64_t unzigzag(uint64_t number)
{
	return (int64_t)(number >> 1 ^ -(number & 1));
}

struct v8_position v8_position_unpack(uint64_t packed)
{
	bool is_external = packed & 1; /* a line of V8's own source */

	return (struct v8_position){ is_external ? -1 : (int32_t)(packed >> 1 & 0x3fffffff) - 1,
				     (int32_t)(packed >> 31 & 0xffff) - 1 };
}

struct v8_position v8_position_at(const struct v8_heap *heap, uint64_t table, uint64_t offset)
{
	CLEANUP(buffer_release) struct buffer room = { 0 };
	struct reader entries = v8_bytes(heap, table, &room);
	/* An entry for the function's own start comes first, at -1. */
	uint64_t packed = 0, at = -1;

	while (reader_left(&entries)) {
		/* Its lowest bit, or two, say what a debugger may do there. */
		at += reader_uleb(&entries) >>
		      (heap->layout->release.has_two_position_flags ? 2 : 1);
		if ((int64_t)at > (int64_t)offset)
			break;
		packed += unzigzag(reader_uleb(&entries));
	}
	return v8_position_unpack(entries.failed ? 0 : packed);
}

int32_t v8_position_in_bytecode(const struct v8_heap *heap, uint64_t bytecode, uint64_t offset)
{
	if (offset >= v8_array_length(heap, bytecode))
		return -1;
	return v8_position_at(heap,
			      v8_word(heap, bytecode, heap->layout->release.bytecode_positions),
			      offset)
		.in_script;
}

static uint64_t instruction_size(const struct v8_heap *heap, uint64_t address)
{
	struct code_range sizes = heap->layout->bytecode_sizes;
	uint8_t opcode = memory_u8(heap->memory, address);
	uint64_t scale = opcode < SCALES - 1 ? opcode + 1 : 0;

	if (scale)
		opcode = memory_u8(heap->memory, address + 1);
	return (scale > 0) +
	       memory_u8(heap->memory, sizes.start + scale * (sizes.size / SCALES) + opcode);
}

int32_t v8_position_in_baseline(const struct v8_heap *heap, uint64_t bytecode, uint64_t table,
				uint64_t offset)
{
	CLEANUP(buffer_release) struct buffer room = { 0 };
	struct reader sizes = v8_bytes(heap, table, &room);
	uint64_t start = bytecode - V8_TAG + heap->layout->constants[V8_BYTECODE_START];
	uint64_t end = reader_uleb(&sizes); /* of the prologue */

	if (!bytecode || offset < end || !heap->layout->bytecode_sizes.size)
		return -1;
	for (uint64_t at = 0; reader_left(&sizes) && !heap->memory->failed;
	     at += instruction_size(heap, start + at)) {
		end += reader_uleb(&sizes);
		if (offset < end)
			return v8_position_in_bytecode(heap, bytecode, at);
	}
	return -1;
}
