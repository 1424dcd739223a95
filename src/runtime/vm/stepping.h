/*
 * Gives a step what bpf/runtime/vm.h promises it, in user space: the stack is a sample's copy, and
 * all else is read from the process. A runtime includes this, and then its step's header.
 */
#pragma once

#include "binary/unwind/stack_copy.h"
#include "runtime/vm/vm.h"

/* An executable mapping, or a part of one. */
struct vm_range {
	uint64_t start;
	uint64_t end;
	uint64_t is_generated;
};

struct vm_walker {
	struct walk walk;
	struct vm vm;
	struct vm_memory *memory;
	struct stack_copy stack;
	const struct vm_range *ranges; /* in order of address */
	size_t range_count;
	bool left_copy;

	uint64_t frames[MAX_USER_FRAMES];
	uint64_t sps[MAX_USER_FRAMES];
	struct vm_mark marks[MAX_MARKS];
	uint64_t scratch[VM_SCRATCH_SIZE / 8];
};

INLINE struct vm_walker *vm_walker_of(struct walk *walk)
{
	return CONTAINER_OF(walk, struct vm_walker, walk);
}

INLINE const struct vm *walk_vm(struct walk *walk)
{
	return &vm_walker_of(walk)->vm;
}

INLINE bool walk_peek(struct walk *walk, void *to, __u64 size, __u64 address)
{
	vm_walker_of(walk)->memory->failed = false;
	return memory_copy(vm_walker_of(walk)->memory, address, to, size);
}

INLINE bool walk_load(struct walk *walk, __u64 address, __u64 *ret)
{
	struct vm_walker *walker = vm_walker_of(walk);
	uint64_t value = 0;
	bool loaded = stack_copy_read(&walker->stack, address, &value);

	walker->left_copy = stack_copy_offset(&walker->stack, address) >= walker->stack.size;
	*ret = value;
	return loaded;
}

INLINE enum stop walk_code(struct walk *walk, __u64 address, __u64 *ret)
{
	return walk_peek(walk, ret, sizeof(*ret), address) ? WALK_ON : STOP_UNREADABLE;
}

INLINE enum stop walk_in_generated(struct walk *walk, __u64 address)
{
	const struct vm_range *range = vm_walker_of(walk)->ranges;
	size_t count = vm_walker_of(walk)->range_count;

	for (; count > 1; count -= count / 2)
		if (range[count / 2].start <= address)
			range += count / 2;
	if (!count || address < range->start || address >= range->end)
		return STOP_UNKNOWN_CODE;
	return range->is_generated ? WALK_ON : STOP_NO_INFO;
}

INLINE void walk_emit(struct walk *walk, __u64 address)
{
	if (walk->depth >= MAX_USER_FRAMES)
		return;
	vm_walker_of(walk)->frames[walk->depth] = address;
	vm_walker_of(walk)->sps[walk->depth] = walk->registers.value[R_SP];
}

INLINE __u64 walk_frame_before(struct walk *walk)
{
	return walk->depth < 2 ? 0 : vm_walker_of(walk)->frames[walk->depth - 2];
}

INLINE void walk_mark(struct walk *walk, __u64 kind, __u64 object, __u64 check, __u64 position)
{
	size_t index = walk->marks - (walk->marks && walk->marked_depth == walk->depth);

	if (index >= MAX_MARKS)
		return;
	vm_walker_of(walk)->marks[index] =
		(struct vm_mark){ object, check, position, kind, walk->depth - 1 };
	walk->marks = index + 1;
	walk->marked_depth = walk->depth;
}

/* Each request has scratch space of its own, zeroed, so nothing needs telling apart. */
INLINE void *walk_scratch(struct walk *walk)
{
	return vm_walker_of(walk)->scratch;
}

INLINE __u64 walk_salt(UNUSED struct walk *walk)
{
	return 1;
}

INLINE __u64 walk_time(UNUSED struct walk *walk)
{
	return 1;
}

INLINE void walk_remember(UNUSED struct walk *walk, UNUSED __u64 size)
{
}

INLINE __u64 walk_recall(UNUSED struct walk *walk)
{
	return 0;
}

#define WALK_RARE(step, walk, argument) step(walk, argument)
#define WALK_CAN_DEFER false

#include "bpf/caller.h"

/* Steps until the walk leaves the VM's code, which gives STOP_NO_INFO, or stops. */
INLINE enum stop vm_walker_run(struct vm_walker *walker, const struct vm_kind *kind)
{
	struct walk *walk = &walker->walk;

	for (int i = 0; i < MAX_USER_FRAMES && walk->depth < MAX_USER_FRAMES; i++) {
		enum stop stop = walk_in_generated(walk, walk_address(walk)) ? STOP_NO_INFO
									     : kind->step(walk);

		if (stop)
			return stop == STOP_UNREADABLE && walker->left_copy ? STOP_BEYOND_COPY
									    : stop;
	}
	return STOP_TOO_DEEP;
}
