/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The part of sample.h that adds an interpreter's chain. A chain cannot be deferred, since it is
 * not in the copy of the stack. So for a process that is not yet published we go by what another
 * run of its executable had, or else try each version of Python. User space has the last word.
 */
#pragma once

/* Each CPU may send 16 MiB of descriptions a second, and so many with one sample. */
#define DESCRIPTION_NS_A_BYTE (1000000000ULL / (16 << 20))
#define DESCRIPTION_BURST_NS 100000000ULL
#define MAX_DESCRIPTIONS 256

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, DESCRIBED_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} described SEC(".maps");

/* By executable_key(). A root is counted from the start of the executable's code. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, __u64);
	__type(value, struct interpreter);
} executables SEC(".maps");

/* Direct-mapped: those that need no guess. They are kept apart, so as to evict no interpreter. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, NATIVE_PROGRAM_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} native_programs SEC(".maps");

INLINE struct cpu_state *state_of_chain(struct chain *chain)
{
	return (void *)chain - __builtin_offsetof(struct cpu_state, chain);
}

INLINE struct chain *chain_of(struct cpu_state *state)
{
	struct chain *chain = &state->chain;

	OPAQUE(chain); /* it lies beyond the reach of an instruction's offset */
	return chain;
}

INLINE bool chain_read(struct chain *chain, void *to, __u64 size, __u64 address)
{
	(void)chain;
	return bpf_probe_read_user(to, size, (void *)address) == 0;
}

INLINE struct chain_link *chain_link(struct chain *chain, __u64 index)
{
	struct cpu_state *state = state_of_chain(chain);
	__u64 word = state->filled + 1 + CHAIN_HEAD_WORDS + index * LINK_WORDS;

	OPAQUE(word);
	if (word > MAX_SECTION_WORDS - LINK_WORDS)
		return NULL;
	OPAQUE(word);
	return (struct chain_link *)&state->sections[word];
}

INLINE bool chain_wants_description(struct chain *chain)
{
	struct cpu_state *state = state_of_chain(chain);
	const __u64 *slot = element(&described, chain->fingerprint % DESCRIBED_SLOTS);

	if (!slot || *slot == chain->fingerprint || !chain->descriptions_left)
		return false;
	chain->descriptions_left--;
	return chain->descriptions_paid_until < state->sample.header.time + DESCRIPTION_BURST_NS &&
	       !ring_fuller_than(3);
}

/* The slot is set only once the record is in the ring, ahead of every sample that relies on it. */
INLINE void chain_send_description(struct chain *chain)
{
	struct cpu_state *state = state_of_chain(chain);
	__u64 *slot = element(&described, chain->fingerprint % DESCRIBED_SLOTS);
	__u64 now = state->sample.header.time, size = chain->record.description.size;

	chain->record.header = (struct record_header){ RECORD_DESCRIPTION, state->cpu, now };
	chain->record.description.tgid = state->sample.key.tgid;
	if (chain->descriptions_paid_until < now)
		chain->descriptions_paid_until = now;
	chain->descriptions_paid_until += (sizeof(chain->record) + size) * DESCRIPTION_NS_A_BYTE;
	OPAQUE(size);
	if (slot && size <= MAX_DESCRIPTION &&
	    !bpf_ringbuf_output(&ring, &chain->record, sizeof(chain->record) + size,
				BPF_RB_NO_WAKEUP))
		*slot = chain->fingerprint;
}

/* Each is a global function, which is verified once. They nest six deep, of the kernel's eight. */
/* clang-format off */
#define CHAIN_FUNCTIONS(X)                                                      \
	X(chain_search) X(chain_try_thread) X(chain_round) X(chain_fill_window) \
	X(python_guess) X(python_fits) X(python_begin) X(python_step)           \
	X(python_read_code) X(python_describe) X(python_add_string)             \
	X(python_add_frame) X(python_is_bracketed)                              \
	X(php_step) X(php_read_function) X(php_describe)                        \
	X(ruby_step) X(ruby_read_iseq) X(ruby_describe) X(ruby_is_pushing)
/* clang-format on */
#define DECLARE_CHAIN_FUNCTION(function) __u64 call_##function(__u32 cpu, __u64 argument);
#define DEFINE_CHAIN_FUNCTION(function)                                      \
	__noinline __u64 call_##function(__u32 cpu, __u64 argument)          \
	{                                                                    \
		struct cpu_state *state = element(&cpu_states, cpu);         \
		OPAQUE(argument); /* or callers leave an unused one unset */ \
		return state ? function(chain_of(state), argument) : 0;      \
	}
#define CHAIN_CALL(function, chain, argument) call_##function(state_of_chain(chain)->cpu, argument)

CHAIN_FUNCTIONS(DECLARE_CHAIN_FUNCTION)

#include "follow.h"

CHAIN_FUNCTIONS(DEFINE_CHAIN_FUNCTION)

/* Without the device, so that one container's program vouches for another's of the same image. */
INLINE __u64 executable_key(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	return mix(mix(BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_size)),
		   BPF_CORE_READ(inode, i_generation));
}

INLINE void suppose_interpreter(struct chain_head *head)
{
	struct mm_struct *mm = BPF_CORE_READ(current_task(), mm);

	head->executable = executable_key(BPF_CORE_READ(mm, exe_file));
	head->code_start = BPF_CORE_READ(mm, start_code);

	const struct interpreter *known = bpf_map_lookup_elem(&executables, &head->executable);

	head->basis = known ? BASIS_EXECUTABLE : BASIS_GUESS;
	if (known)
		head->interpreter =
			(struct interpreter){ known->layout,
					      known->root ? known->root + head->code_start : 0 };
	else
		head->program = mix(head->executable, current_space_stamp().code_pages);
}

INLINE bool is_worth_a_guess(struct chain_head *head)
{
	const __u64 *native = element(&native_programs, head->program % NATIVE_PROGRAM_SLOTS);

	if (!(config.languages & LANGUAGE_BIT(LANGUAGE_PYTHON)) ||
	    (native && *native == head->program))
		head->program = 0;
	return head->program;
}

/* For a process that has an interpreter, or may have. Returns whether there are any links. */
__noinline int sample_chain(__u32 cpu)
{
	struct cpu_state *state = element(&cpu_states, cpu);

	if (!state)
		return false;

	struct chain *chain = chain_of(state);
	const struct process_key *key = &state->sample.key;
	__u64 length = 0;

	chain->head = (struct chain_head){ .interpreter = state->process.interpreter,
					   .stop = CHAIN_ABSENT };
	chain->salt = mix(mix(key->start_time, key->exec_id), key->tgid);
	chain->thread_pointer = CURRENT(thread.THREAD_POINTER);
	chain->pc = state->walk.registers.value[R_PC];
	chain->now = state->sample.header.time >> 20;
	chain->position_register = state->walk.registers.value[PHP_OPCODE_REGISTER];
	chain->descriptions_left = MAX_DESCRIPTIONS;
	if (chain->head.interpreter.layout == LAYOUT_UNSURE)
		suppose_interpreter(&chain->head);
	if (chain->head.basis != BASIS_GUESS || is_worth_a_guess(&chain->head))
		length = chain_follow(chain);

	__u64 *section = section_room(state, CHAIN_HEAD_WORDS);

	if (!section)
		return false;
	*(struct chain_head *)(section + 1) = chain->head;
	section_end(state, SECTION_CHAIN, CHAIN_HEAD_WORDS + length * LINK_WORDS);
	return length != 0;
}
