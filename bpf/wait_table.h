/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which slot is whose. A hash table has the truth, but two look-ups in it would be a third of the
 * hook's cost. So the slots are in an array, which is read without a call, and so are the hints
 * that remember where a thread's slot was last found.
 */
#pragma once

#include "unwind.h"
#include "waits.h"

/* User space sets the sizes of these four. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_slot);
} wait_slots SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64); /* the task's address */
	__type(value, __u32);
} wait_indexes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32); /* the thread's id, modulo WAIT_HINTS */
	__type(value, __u32);
} wait_hints SEC(".maps");

/* A queue, so that a sweep can go on for a while with the slot of a thread that has just exited. */
struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1);
	__uint(value_size, sizeof(__u32));
} wait_vacancies SEC(".maps");

INLINE struct wait_slot *slot_of(struct task_struct *task)
{
	__u32 *hint = element(&wait_hints, (__u32)task->pid % WAIT_HINTS);
	struct wait_slot *slot = hint ? element(&wait_slots, *hint) : NULL;

	if (!slot || slot->owner == (__u64)task)
		return slot;

	const __u32 *found = bpf_map_lookup_elem(&wait_indexes, &(__u64){ (__u64)task });

	if (!found)
		return NULL;

	__u32 index = *found;

	*hint = index;
	return element(&wait_slots, index);
}

/* A zeroed slot, for slot_assign(); or NULL. */
INLINE struct wait_slot *slot_take(__u32 *index)
{
	struct wait_slot *slot =
		bpf_map_pop_elem(&wait_vacancies, index) ? NULL : element(&wait_slots, *index);

	if (slot)
		__builtin_memset(slot, 0, sizeof(*slot));
	return slot;
}

INLINE void slot_vacate(struct wait_slot *slot, __u32 index)
{
	slot->owner = 0;
	bpf_map_push_elem(&wait_vacancies, &index, 0);
}

/* The hook and the sweep can do this for one task at once, and the hash table picks the winner. */
INLINE void slot_assign(struct wait_slot *slot, __u32 index, struct task_struct *task)
{
	__u64 address = (__u64)task;

	slot->owner = address;
	if (bpf_map_update_elem(&wait_indexes, &address, &index, BPF_NOEXIST))
		slot_vacate(slot, index);
}

/* The same goes for this. */
APART int slot_release(struct task_struct *task)
{
	__u64 address = (__u64)task;
	const __u32 *found = bpf_map_lookup_elem(&wait_indexes, &address);

	if (!found)
		return 0;

	__u32 index = *found;
	struct wait_slot *slot = element(&wait_slots, index);

	if (slot && bpf_map_delete_elem(&wait_indexes, &address) == 0)
		slot_vacate(slot, index);
	return 0;
}
