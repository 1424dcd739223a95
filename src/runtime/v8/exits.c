#include "runtime/v8/exits.h"

#define LONGEST_EXIT 12
#define SAFEPOINTS_HEADER 16

/* A relocation's low bits are 3 if a mode follows. Otherwise the rest is how far the pc moves. */
#define TAG_BITS 2
#define TAG_OF_MODE 3
#define SHORT_MOVE_BITS 6

/* Counted from the release's `position_mode`. From pools to nodes, each has a number after it. */
enum mode {
	MODE_POOL = -2,
	MODE_POSITION = 0,
	MODE_INLINING,
	MODE_REASON,   /* of one byte, where the others have four */
	MODE_NODE = 4, /* beyond it is only a long move of the pc */
};

/* They are written from the end of their array. */
static struct reader read_relocations(const struct v8_heap *heap, uint64_t array,
				      struct buffer *room)
{
	struct reader bytes = v8_bytes(heap, array, room);

	for (size_t low = 0, high = bytes.size; low + 1 < high; low++, high--) {
		uint8_t byte = room->data[low];

		room->data[low] = room->data[high - 1];
		room->data[high - 1] = byte;
	}
	return bytes;
}

bool v8_exit_position(const struct v8_heap *heap, uint64_t relocations, uint64_t offset,
		      struct v8_position *ret)
{
	CLEANUP(buffer_release) struct buffer room = { 0 };
	struct reader bytes = read_relocations(heap, relocations, &room);
	struct v8_position position = { -1, -1 };
	bool is_found = false, at_end = heap->layout->release.notes_exits_at_end;

	for (uint64_t pc = 0; reader_left(&bytes);) {
		uint8_t first = reader_u8(&bytes);
		int mode = (first >> TAG_BITS) - heap->layout->release.position_mode;

		if (first % (1 << TAG_BITS) != TAG_OF_MODE) {
			pc += first >> TAG_BITS;
			continue;
		}
		pc += mode > MODE_NODE ? reader_uleb(&bytes) << SHORT_MOVE_BITS : reader_u8(&bytes);
		if (at_end ? is_found : pc > offset)
			break;
		if (mode < MODE_POOL || mode > MODE_NODE)
			continue;

		int32_t number =
			(int32_t)(mode == MODE_REASON ? reader_u8(&bytes) : reader_u32(&bytes));

		if (mode == MODE_POSITION)
			position.in_script = number;
		if (mode == MODE_INLINING) {
			position.inlining = number;
			is_found = (at_end ? pc - 1 - offset : offset - pc) < LONGEST_EXIT;
		}
	}
	if (is_found && !bytes.failed)
		*ret = position;
	return is_found && !bytes.failed;
}

static uint64_t read_number(const struct v8_heap *heap, uint64_t address, size_t size)
{
	uint64_t number = 0;

	memory_copy(heap->memory, address, &number, size);
	return number;
}

/* A safepoint is a pc, the number and the pc of its exit, each plus one, and registers. */
uint64_t v8_exit_of_call(const struct v8_heap *heap, uint64_t safepoints, uint64_t offset)
{
	uint64_t header = safepoints + heap->layout->release.safepoint_count;
	uint32_t count = memory_u32(heap->memory, header);
	uint32_t sizes = memory_u32(heap->memory, header + 4);
	size_t registers = 1 + (sizes >> 1 & 7), pc = sizes >> 4 & 7, number = sizes >> 7 & 7;
	bool has_exits = sizes & 1;

	for (uint64_t at = safepoints + SAFEPOINTS_HEADER;
	     has_exits && count-- && !heap->memory->failed; at += 2 * pc + number + registers)
		if (read_number(heap, at, pc) == offset)
			return MAX(read_number(heap, at + pc + number, pc), 1U) - 1;
	return 0;
}
