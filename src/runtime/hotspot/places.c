/*
 * Only calls of Java methods, safepoints and traps are described, unless the VM was asked for more.
 * The next of those in memory may be of any other part of the method. So the code is followed, to
 * the next that it would come to. Most often that is the trap of a check a few instructions on.
 */
#include "runtime/hotspot/places.h"

#include "binary/unwind/instruction.h"

#define MAX_ON_WAY 512 /* instructions */
#define MAX_TO_TRAP 32
#define REEXECUTES 1 /* among a PcDesc's flags: it is a trap's, or a safepoint's */

struct place {
	uint32_t offset; /* UINT32_MAX if there is none */
	uint32_t scope;
	uint32_t flags;
};

/* The first that lies at or after an offset. */
static struct place place_from(const struct hotspot_places *places, uint32_t offset)
{
	const struct hotspot_layout *layout = places->layout;
	uint64_t low = 0, high = places->count;

	while (low < high) {
		uint64_t middle = (low + high) / 2, at = places->start + middle * layout->pc_size;

		if ((int32_t)memory_u32(places->memory, at + layout->pc_offset) < (int32_t)offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == places->count)
		return (struct place){ UINT32_MAX };

	uint64_t at = places->start + low * layout->pc_size;

	return (struct place){ memory_u32(places->memory, at + layout->pc_offset),
			       memory_u32(places->memory, at + layout->pc_scope),
			       memory_u32(places->memory, at + layout->pc_flags) };
}

/* A way through the code, which takes jumps and no branches. */
struct way {
	uint32_t offset;
	struct place next; /* in memory */
	uint32_t branch;   /* the target of the last instruction, if that was one; or 0 */
};

static struct way way_from(const struct hotspot_places *places, uint32_t offset)
{
	return (struct way){ offset, place_from(places, offset) };
}

/* Returns false where the way ends, at a place or otherwise. */
static bool advance(const struct hotspot_places *places, struct way *way)
{
	uint8_t bytes[16];

	if (way->offset >= way->next.offset ||
	    !memory_copy(places->memory, places->code + way->offset, bytes, sizeof(bytes)))
		return false;

	struct instruction instruction =
		instruction_decode(reader_of(bytes, sizeof(bytes)), way->offset);

	way->branch = instruction.flow == FLOW_BRANCH ? instruction.target : 0;
	if (instruction.flow == FLOW_JUMP && instruction.target <= INT32_MAX)
		*way = way_from(places, instruction.target);
	else if (instruction.flow >= FLOW_ON && instruction.flow <= FLOW_BRANCH)
		way->offset += instruction.length;
	else
		return false;
	return true;
}

static uint32_t scope_reached(const struct way *way)
{
	return way->offset >= way->next.offset ? way->next.scope : 0;
}

/* The scope of a trap that a branch leads straight to; or 0. */
static uint32_t scope_of_trap(const struct hotspot_places *places, uint32_t target)
{
	struct way way = way_from(places, target);

	for (int i = 0; i < MAX_TO_TRAP && !way.branch && advance(places, &way); i++)
		continue;
	return way.next.flags & REEXECUTES ? scope_reached(&way) : 0;
}

uint32_t hotspot_scope_at(const struct hotspot_places *places, uint32_t offset)
{
	uint64_t flag = places->layout->describes_all;
	struct way way = way_from(places, offset);

	if (flag && memory_u8(places->memory, flag))
		return way.next.scope;
	for (int i = 0; i < MAX_ON_WAY && advance(places, &way); i++) {
		uint32_t scope = way.branch ? scope_of_trap(places, way.branch) : 0;

		if (scope)
			return scope;
	}
	return scope_reached(&way);
}
