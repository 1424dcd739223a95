/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of unwind.h that gives the steps of vm.h what they ask for, and chooses among them. */
#pragma once

#include "hotspot_facts.h"
#include "v8_marks.h"

/* The marks that were seen lately: four tags of 16 bits in each word, the newest lowest. */
#define SEEN_WORDS 32768

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SEEN_WORDS);
	__type(key, __u32);
	__type(value, __u64);
} marks_seen SEC(".maps");

INLINE const struct vm *walk_vm(struct walk *walk)
{
	return &state_of(walk)->vm;
}

INLINE bool walk_peek(struct walk *walk, void *to, __u64 size, __u64 address)
{
	(void)walk;
	return bpf_probe_read_user(to, size, (void *)address) == 0;
}

INLINE enum stop walk_in_generated(struct walk *walk, __u64 address)
{
	const struct rule *rule;
	enum stop stop = walk_find(walk, address, &rule);

	return stop ?: rule->kind == RULE_JIT ? WALK_ON : STOP_NO_INFO;
}

INLINE void *walk_scratch(struct walk *walk)
{
	void *scratch = state_of(walk)->vm_scratch;

	OPAQUE(scratch); /* it lies beyond the reach of an instruction's offset */
	return scratch;
}

INLINE __u64 walk_salt(struct walk *walk)
{
	const struct process_key *key = &state_of(walk)->sample.key;

	return scramble(key->start_time + (key->tgid << 40) + key->exec_id);
}

INLINE __u64 walk_time(struct walk *walk)
{
	return state_of(walk)->sample.header.time;
}

/*
 * A new mark must be read before its object moves or its process ends, so it wakes user space.
 * Nearly every word of the map costs a miss in the TLB, so this CPU's latest marks are asked first.
 */
INLINE void notice_mark(struct cpu_state *state, __u64 hash)
{
	const __u64 ones = 0x0001000100010001;
	__u32 *recent = &state->recent_marks[(hash >> 55) % RECENT_MARKS];

	if (*recent == (__u32)(hash >> 23))
		return;
	*recent = hash >> 23;

	__u64 *seen = element(&marks_seen, (hash >> 32) % SEEN_WORDS);
	__u64 tag = hash >> 48 | 1;

	if (!seen)
		return;

	__u64 differences = *seen ^ tag * ones;

	if ((differences - ones) & ~differences & ones << 15)
		return;
	*seen = *seen << 16 | tag;
	state->sample.has_news = true;
}

INLINE void walk_mark(struct walk *walk, __u64 kind, __u64 object, __u64 check, __u64 position)
{
	struct cpu_state *state = state_of(walk);
	__u64 index = walk->marks - (walk->marks && walk->marked_depth == walk->depth);

	OPAQUE(index);
	if (index >= MAX_MARKS)
		return;
	OPAQUE(index);

	struct vm_mark *mark = &state->marks[index];

	OPAQUE(mark);
	*mark = (struct vm_mark){ object, check, position, kind, walk->depth - 1 };
	walk->marks = index + 1;
	walk->marked_depth = walk->depth;
	notice_mark(state, scramble(object + check + (position << 32) + state->sample.key.tgid));
}

/* Each runtime's header lists its rare steps, and has one that begins the others. */
#define VM_STEPS(X) HOTSPOT_STEPS(X) V8_STEPS(X)

VM_STEPS(DECLARE_RARE)

#include "hotspot.h"
#include "v8.h"

_Static_assert(sizeof(struct hotspot_scratch) + sizeof(struct v8_scratch) <= VM_SCRATCH_SIZE,
	       "neither may overwrite the other's");

VM_STEPS(DEFINE_RARE)

INLINE enum stop walk_by_vm(struct walk *walk)
{
	if (!walk_has_vm(walk))
		return STOP_NO_INFO;
	switch (walk_vm(walk)->language) {
	case LANGUAGE_JVM:
		return WALK_RARE(hotspot_step, walk, walk->registers.value[R_PC]);
	case LANGUAGE_V8:
		return WALK_RARE(v8_step, walk, 0);
	default:
		return STOP_NO_INFO;
	}
}

/* Copies the marks to a section's words. Returns how many those are. */
INLINE __u64 copy_marks(struct cpu_state *state)
{
	__u64 words = state->walk.marks * MARK_WORDS, first = state->filled + 1;
	void *marks = state->marks;

	OPAQUE(marks);
	OPAQUE(words);
	OPAQUE(first);
	/* The rest of the state lies beyond the sections, which is bound enough for the verifier.
	 */
	if (words > MAX_MARKS * MARK_WORDS || first > MAX_SECTION_WORDS ||
	    first + words + DEFERRAL_WORDS + 1 > MAX_SECTION_WORDS)
		return 0;
	return bpf_probe_read_kernel(&state->sections[first], words * 8, marks) ? 0 : words;
}
