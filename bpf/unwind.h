/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the walker asks of its includer, in the kernel. Two things make a step cheap: the cache of
 * rules, and reading the stack a page at a time, because a user read costs far more to begin than
 * to go on.
 *
 * Linux 5.10 has no bpf_loop, but it verifies a global function once however often it is called.
 * Such functions take only scalars, so they find the walk's state by the number of the CPU.
 */
#pragma once

#include "kernel.h"
#include "rule_cache.h"
#include "runtime/state.h"

#define RECENT_MARKS 512
#define STEPS_IN_A_CALL 8

/* A task's ids in the profiler's pid namespace, and whose they are. */
struct task_ids {
	__u64 on_host;
	__u64 start_time;
	__u32 pid;
	__u32 tid;
};

struct stack_window {
	__u64 start;
	__u64 size; /* at most to the end of the page */
	__u64 words[COPY_PAGE / 8];
};

/* The cache and the chain come last, since an instruction's offset reaches only 32 KiB. */
struct cpu_state {
	struct walk walk;
	struct task_ids ids; /* of the last task */
	struct published_process process;
	struct process_key process_key; /* of that copy, */
	__u64 retractions;		/* and their count when it was made */
	__u64 changes_seen;		/* to its mappings, by its watch; or 0 */
	struct span span;		/* of the last rule that was found */
	struct span earlier_span;
	__u64 copies_paid_until;
	__u64 ticks;
	__u64 stray_word;
	__u64 cpu;
	__u64 filled;	 /* words of `sections` that are done */
	__u64 has_links; /* so each user frame takes two of them */
	bpf_user_pt_regs_t raw_registers;
	/* Even and odd pages: a frame's return address and saved registers may lie on two. */
	struct stack_window windows[2];
	struct vm vm;			  /* if the process has one */
	__u32 recent_marks[RECENT_MARKS]; /* see notice_mark() */
	struct sample_record sample;
	__u64 sections[MAX_SECTION_WORDS];
	struct cached_rule rules[RULE_CACHE_SIZE] __attribute__((aligned(64)));
	struct chain chain;
	struct vm_mark marks[MAX_MARKS];
	__u8 vm_scratch[VM_SCRATCH_SIZE];
} __attribute__((aligned(64)));

/*
 * Not a per-CPU map, whose values are limited to 32 KiB. Nobody maps it, but only that flag aligns
 * it to the cache's lines. User space sets the sizes marked 1.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct cpu_state));
} cpu_states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct process_key);
	__type(value, struct published_process);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_VMS);
	__type(key, __u64);
	__type(value, struct vm);
} vms SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, union published_entry);
} mappings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} places SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_ARENAS + 1);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
			__uint(max_entries, 1);
			__uint(key_size, sizeof(__u32));
			__uint(value_size, sizeof(__u64));
		});
} arenas SEC(".maps");

INLINE void *element(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

INLINE struct cpu_state *state_of(struct walk *walk)
{
	return (void *)walk - __builtin_offsetof(struct cpu_state, walk);
}

typedef struct {
	void *arena;
	__u32 first_pair;
} table_source;

INLINE __u64 table_pair(table_source source, __u32 index)
{
	const __u64 *pair = element(source.arena, source.first_pair + index);

	return pair ? *pair : 0;
}

#include "table_search.h"

/* The index of the last mapping that starts at or below the address, or else of the first. */
__noinline __u32 search_mappings(__u32 first, __u32 count, __u64 address)
{
	for (int i = 0; (1 << i) < MAX_PROCESS_MAPPINGS && count > 1; i++) {
		const struct published_mapping *middle = element(&mappings, first + count / 2);

		if (middle && middle->start <= address)
			first += count / 2;
		count -= count / 2;
	}
	return first;
}

INLINE struct cached_rule *cached_rule(struct cpu_state *state, __u64 address)
{
	return cached_rule_for(state->rules, &state->span, address);
}

INLINE const struct published_mapping *mapping_at(const struct cpu_state *state, __u64 address)
{
	if (!state->process.count)
		return NULL;

	const struct published_mapping *mapping = element(
		&mappings, search_mappings(state->process.first, state->process.count, address));

	return mapping && address >= mapping->start && address < mapping->end ? mapping : NULL;
}

INLINE void swap_spans(struct cpu_state *state)
{
	__u64 *one = (__u64 *)&state->span, *other = (__u64 *)&state->earlier_span;

	for (__u32 i = 0; i < sizeof(struct span) / 8; i++) {
		__u64 word = one[i];

		one[i] = other[i];
		other[i] = word;
	}
}

INLINE bool enter_span(struct cpu_state *state, __u64 address)
{
	swap_spans(state);
	if (span_holds(&state->span, address))
		return true;

	const struct published_mapping *mapping = mapping_at(state, address);

	if (mapping)
		span_set(&state->span, mapping, state->process.generation, config.secret);
	return mapping;
}

/* Makes `span` hold the address, and the cache its rule. */
__noinline int fill_cached_rule(__u32 cpu, __u64 address)
{
	struct cpu_state *state = element(&cpu_states, cpu);

	if (!state || (!span_holds(&state->span, address) && !enter_span(state, address)))
		return STOP_UNKNOWN_CODE;

	struct cached_rule *cached = cached_rule(state, address);

	if (cached->tag == span_tag(&state->span, address))
		return WALK_ON;

	const volatile __u64 *slot = element(&places, state->span.slot);
	__u64 place = slot ? *slot : PLACE_PENDING;

	if (place == PLACE_NEVER)
		return STOP_NO_TABLE;
	if (place == PLACE_JIT) {
		cached->rule = (struct rule){ .kind = RULE_JIT };
	} else {
		table_source table = { element(&arenas, PLACE_ARENA(place)), PLACE_PAIR(place) };

		if (!table.arena)
			return STOP_TABLE_PENDING;
		table_search(table, address + state->span.bias, &cached->rule);
		/* User space will replace such a rule, so it must not be remembered. */
		if (cached->rule.kind == RULE_UNREAD) {
			cached->tag = 0;
			return STOP_TABLE_PENDING;
		}
	}
	cached->tag = span_tag(&state->span, address);
	return WALK_ON;
}

INLINE enum stop walk_find(struct walk *walk, __u64 address, const struct rule **ret)
{
	struct cpu_state *state = state_of(walk);
	const struct cached_rule *cached = cached_rule(state, address);

	*ret = &cached->rule;
	if (cached_rule_is_of(cached, &state->span, address))
		return WALK_ON;

	enum stop stop = fill_cached_rule(state->cpu, address);

	*ret = &cached_rule(state, address)->rule;
	return stop;
}

INLINE struct stack_window *window_at(struct cpu_state *state, __u64 address)
{
	return &state->windows[address / COPY_PAGE % 2];
}

/* Reads a word that no window holds into `stray_word`, and with it the rest of its page. */
__noinline int fill_window(__u32 cpu, __u64 address)
{
	struct cpu_state *state = element(&cpu_states, cpu);

	if (!state)
		return false;
	if (address % 8)
		return bpf_probe_read_user(&state->stray_word, 8, (void *)address) == 0;

	/* Saved registers lie just below the return address, which is read first. */
	__u64 behind = address % COPY_PAGE < RED_ZONE ? address % COPY_PAGE : RED_ZONE;
	struct stack_window *window = window_at(state, address);

	window->start = address - behind;
	window->size = COPY_PAGE - window->start % COPY_PAGE;
	if (bpf_probe_read_user(window->words, COPY_PAGE - window->start % COPY_PAGE,
				(void *)window->start)) {
		window->size = 0;
		return false;
	}
	state->stray_word = window->words[behind / 8 % (COPY_PAGE / 8)];
	return true;
}

INLINE bool walk_load(struct walk *walk, __u64 address, __u64 *ret)
{
	struct cpu_state *state = state_of(walk);
	const struct stack_window *window = window_at(state, address);
	__u64 offset = address - window->start;

	if (offset < window->size && offset % 8 == 0) {
		*ret = window->words[offset / 8 % (COPY_PAGE / 8)];
		return true;
	}
	if (!fill_window(state->cpu, address))
		return false;
	*ret = state->stray_word;
	return true;
}

INLINE enum stop walk_code(struct walk *walk, __u64 address, __u64 *ret)
{
	(void)walk;
	return bpf_probe_read_user(ret, sizeof(*ret), (void *)address) ? STOP_UNREADABLE : WALK_ON;
}

INLINE enum stop walk_in_code(struct walk *walk, __u64 address)
{
	return mapping_at(state_of(walk), address) ? WALK_ON : STOP_UNKNOWN_CODE;
}

INLINE void walk_emit(struct walk *walk, __u64 address)
{
	struct cpu_state *state = state_of(walk);
	__u64 index = state->filled + 1 + ((__u64)walk->depth << state->has_links);

	OPAQUE(index);
	if (index >= MAX_SECTION_WORDS - 1)
		return;
	state->sections[index] = address;
	state->sections[index + 1] = walk->registers.value[R_SP]; /* or the next frame, soon */
}

INLINE __u64 walk_frame_before(struct walk *walk)
{
	struct cpu_state *state = state_of(walk);
	__u64 index = state->filled + 1 + ((walk->depth - 2ULL) << state->has_links);

	OPAQUE(index);
	if (walk->depth < 2 || index >= MAX_SECTION_WORDS)
		return 0;
	OPAQUE(index);
	return state->sections[index];
}

INLINE const struct generated_frame *walk_generated_frame(struct walk *walk)
{
	return &state_of(walk)->process.generated;
}

INLINE bool walk_has_vm(struct walk *walk)
{
	return state_of(walk)->process.has_vm;
}

INLINE enum stop walk_by_vm(struct walk *walk); /* in runtime/vm_steps.h */

INLINE __u64 walk_stack_root(struct walk *walk)
{
	(void)walk;
	return task_stack_root(current_task());
}

/* Or NULL, if it has left the cache. */
INLINE struct cached_rule *rule_of_last_frame(struct walk *walk)
{
	struct cpu_state *state = state_of(walk);
	__u64 address = walk_address(walk);
	const struct span *span =
		span_holds(&state->span, address) ? &state->span : &state->earlier_span;
	struct cached_rule *cached = cached_rule_for(state->rules, span, address);

	return cached_rule_is_of(cached, span, address) ? cached : NULL;
}

INLINE void walk_remember(struct walk *walk, __u64 size)
{
	struct cached_rule *cached = rule_of_last_frame(walk);

	if (cached)
		cached_rule_note(cached, state_of(walk)->process.generation, size);
}

INLINE __u64 walk_recall(struct walk *walk)
{
	const struct cached_rule *cached = rule_of_last_frame(walk);

	return cached ? cached_rule_recall(cached, state_of(walk)->process.generation) : 0;
}

/*
 * Calls nest at most 8 deep, with 512 bytes of stack in all, and old kernels round each
 * frame up to 32. The chains through walk_by_guess take nearly all of both, and how much depends on
 * the compiler: tests/versions/test_builds.py has the newest.
 */
/* clang-format off */
#define RARE_STEPS(X)                                                               \
	X(walk_out_of_signal) X(walk_by_hop) X(walk_by_goroutine_rule)              \
	X(walk_by_guess) X(walk_from_frameless_leaf) X(walk_by_epilogue)            \
	X(walk_out_of_generated) X(walk_by_builtin_rule)                            \
	X(walk_check_guess) X(walk_check_slot) X(walk_frame_size)                   \
	X(walk_prologue_before) X(walk_prologue_in_block)                           \
	X(walk_narrow_step) NARROW_STEPS(X)                                         \
	X(walk_rescue) X(walk_by_inherited_register) X(walk_judge_forgery)          \
	X(walk_search_on) X(walk_classify_slot) X(walk_resume_at)                   \
	X(walk_check_one_frame)                                                     \
	X(walk_find_epilogue) X(walk_epilogue_in_block) X(walk_epilogue_fits)       \
	X(walk_callers_record) X(walk_check_is_record)                              \
	X(walk_by_derived_rule) X(walk_judge_zero) X(walk_check_above_root)
/* clang-format on */
#define DECLARE_RARE(step) __u64 rare_##step(__u32 cpu, __u64 argument);
#define DEFINE_RARE(step)                                                      \
	__noinline __u64 rare_##step(__u32 cpu, __u64 argument)                \
	{                                                                      \
		struct cpu_state *state = element(&cpu_states, cpu);           \
		OPAQUE(argument); /* or callers leave an unused one unset */   \
		return state ? step(&state->walk, argument) : STOP_UNREADABLE; \
	}
#define WALK_RARE(step, walk, argument) rare_##step(state_of(walk)->cpu, argument)
#define WALK_CAN_DEFER true

RARE_STEPS(DECLARE_RARE)

#include "walk.h"

RARE_STEPS(DEFINE_RARE)

#include "runtime/vm_steps.h"

#include "stride.h"

/* A few steps to a call: more would cost the verifier, and fewer the sample. */
__noinline int unwind_some(__u32 cpu)
{
	struct cpu_state *state = element(&cpu_states, cpu);
	enum stop stop = state ? WALK_ON : STOP_UNREADABLE;

#pragma clang loop unroll(disable)
	for (int i = 0; i < STEPS_IN_A_CALL && stop == WALK_ON; i++) {
		stop = walk_step(&state->walk);
		if (stop == WALK_ON)
			stride(cpu);
	}
	return stop;
}

/* Notes the nearest calls above the last frame that return probes have diverted. */
__noinline int note_diverted_returns(__u32 cpu)
{
	struct cpu_state *state = element(&cpu_states, cpu);
	struct return_instance *call = task_probed_calls(current_task());

	if (!state)
		return 0;
	for (int i = 0; call && i < MAX_PROBED_CALLS; i++) {
		if (probed_call_sp(call) >= state->walk.registers.value[R_SP])
			break;
		call = BPF_CORE_READ(call, next);
	}
	for (int i = 0; i < MAX_DIVERTED; i++) {
		state->walk.diverted[i] = (struct diverted_return){ 0 };
		if (!call)
			continue;
		state->walk.diverted[i].sp = probed_call_sp(call);
		state->walk.diverted[i].pc = BPF_CORE_READ(call, orig_ret_vaddr);
		call = BPF_CORE_READ(call, next);
	}
	return 0;
}

__noinline int unwind_narrow(__u32 cpu)
{
	struct cpu_state *state = element(&cpu_states, cpu);

	for (int i = 0; state && i < MAX_USER_FRAMES; i++) {
		int stop = (int)rare_walk_narrow_step(cpu, walk_address(&state->walk));

		if (stop)
			return stop;
	}
	return STOP_TOO_DEEP;
}

__noinline int unwind_all(__u32 cpu)
{
	for (int i = 0; i < MAX_USER_FRAMES / STEPS_IN_A_CALL; i++) {
		int stop = unwind_some(cpu);

		if (stop == STOP_ROOT)
			return stop;
		if (stop) {
			note_diverted_returns(cpu);
			stop = (int)rare_walk_rescue(cpu, stop);
		}
		if (stop)
			return stop;
	}
	return STOP_TOO_DEEP;
}

/* Returns false if the process has just been retracted. */
INLINE bool enter_vm(struct cpu_state *state, const struct published_process *process)
{
	const struct vm *vm = bpf_map_lookup_elem(&vms, &process->generation);

	if (vm)
		state->vm = *vm;
	return vm;
}

/* User space counts them. */
__u64 retractions;

/* Whether this CPU's copy of the last sample's process will do for this one. */
INLINE bool process_is_at_hand(const struct cpu_state *state)
{
	const struct process_key *last = &state->process_key, *key = &state->sample.key;

	return last->tgid == key->tgid && last->start_time == key->start_time &&
	       last->exec_id == key->exec_id && state->retractions == retractions &&
	       state->process.generation;
}

/* Looks up the process that the sample names. If it is unknown, the generation stays 0. */
INLINE void enter_process(struct cpu_state *state)
{
	state->process_key = state->sample.key;
	state->retractions = retractions;
	state->changes_seen = state->span.size = state->earlier_span.size = 0;

	struct published_process *process = bpf_map_lookup_elem(&processes, &state->sample.key);

	if (process && (!process->has_vm || enter_vm(state, process)))
		state->process = *process;
	else
		state->process = (struct published_process){ .interpreter.layout = LAYOUT_UNSURE };
}

/* Goes on with a walk that has begun, in that process. */
INLINE enum stop unwind(struct cpu_state *state)
{
	if (!state->process.generation) {
		note_diverted_returns(state->cpu);
		return STOP_UNKNOWN_CODE;
	}
	state->windows[0].size = state->windows[1].size = 0;
	return walk_is_narrow(&state->walk) ? unwind_narrow(state->cpu) : unwind_all(state->cpu);
}
