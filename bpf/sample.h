/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Takes a sample of the current task, for any program that runs with interrupts off:
 *
 *	identify_task(), sample_begin()
 *	sample_kernel_stack(), sample_saved_registers()		if the task is in the kernel
 *	sample_user_stack()
 *	sample_send()
 *
 * Each part adds a section to the record. If the walk needs something that the kernel side lacks,
 * the sample is deferred: it takes the registers and a copy of the rest of the stack, and user
 * space ends it.
 */
#pragma once

#include "unwind.h"

/* Not global, so that it can take a task, and not inlined, so that walks do not bear its frame. */
#define APART static __noinline

/* Each CPU may copy 64 MiB of stack a second, and run a quarter of a second ahead of that. */
#define COPY_NS_A_PAGE (1000000000ULL * COPY_PAGE / (64 << 20))
#define COPY_BURST_NS 250000000ULL

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

/* User space says so. A wake-up is an interrupt, which costs as much as a walk. */
__u32 ring_is_polled;

INLINE __u64 wake_if(bool is_urgent)
{
	return is_urgent && !ring_is_polled ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

INLINE bool ring_fuller_than(__u64 quarters)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > config.ring_size / 4 * quarters;
}

/* An unreadable page is left out: a hole, not the end. Returns false if the ring is full. */
__noinline int send_stack_page(__u32 cpu, __u32 type, __u64 address)
{
	struct cpu_state *state = element(&cpu_states, cpu);
	struct page_record *page = state ? bpf_ringbuf_reserve(&ring, sizeof(*page), 0) : NULL;

	if (!page)
		return false;
	state->copies_paid_until += COPY_NS_A_PAGE;
	page->header = (struct record_header){ type, cpu, state->sample.header.time };
	page->address = address;
	if (bpf_probe_read_user(page->bytes, COPY_PAGE, (void *)address))
		bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return true;
}

__noinline int send_stack_pages(__u32 cpu, __u32 type, __u64 start, __u64 end)
{
	for (int i = 0; i < COPY_NEAR_PAGES && start < end; i++, start += COPY_PAGE)
		if (!send_stack_page(cpu, type, start))
			return false;
	return true;
}

/* Sends the stack that the walk has yet to cross. The ring's last quarter is kept for samples. */
__noinline int send_stack(__u32 cpu, __u64 root)
{
	struct cpu_state *state = element(&cpu_states, cpu);

	if (!state)
		return false;

	__u64 now = state->sample.header.time;

	if (state->copies_paid_until < now)
		state->copies_paid_until = now;
	if (state->copies_paid_until > now + COPY_BURST_NS || ring_fuller_than(3))
		return false;

	__u64 sp = state->walk.registers.value[R_SP];
	__u64 start = (sp - RED_ZONE) & -(__u64)COPY_PAGE;
	__u64 end = start + COPY_NEAR_PAGES * (__u64)COPY_PAGE;
	bool reaches_root = root > sp && root <= end;

	/* Beyond a huge frame, or a signal's own stack, the walk often comes out near the root. */
	if (send_stack_pages(cpu, RECORD_NEAR_PAGE, start, reaches_root ? root : end) &&
	    !reaches_root)
		send_stack_pages(cpu, RECORD_ROOT_PAGE,
				 ((root - 1) | (COPY_PAGE - 1)) + 1 -
					 COPY_ROOT_PAGES * (__u64)COPY_PAGE,
				 root);
	return true;
}

/* Brings `ids` up to date. They are 0 for a task outside our namespace, and for an idle CPU. */
INLINE void identify_task(struct cpu_state *state)
{
	__u64 on_host = bpf_get_current_pid_tgid();
	struct task_ids *ids = &state->ids;

	if (config.in_host_namespace || !on_host) {
		*ids = (struct task_ids){ on_host, .pid = on_host >> 32, .tid = on_host };
	} else if (ids->on_host != on_host || ids->start_time != CURRENT(start_time)) {
		ids->on_host = on_host;
		ids->start_time = CURRENT(start_time);
		ids->pid = current_id(true);
		ids->tid = (__u32)on_host == on_host >> 32 ? ids->pid : current_id(false);
	}
}

INLINE void describe_task(struct sample_record *sample, const struct task_ids *ids)
{
	sample->pid = ids->pid;
	sample->tid = ids->tid;
	sample->key.start_time = LEADER(start_time);
	sample->key.exec_id = CURRENT(self_exec_id);
	sample->key.tgid = ids->on_host >> 32;
	sample->cgroup = bpf_get_current_cgroup_id();
	read_name(sample->process, true);
	if (ids->tid == ids->pid)
		__builtin_memcpy(sample->thread, sample->process, COMM_SIZE);
	else
		read_name(sample->thread, false);
}

INLINE void sample_begin(struct cpu_state *state, __u32 cpu)
{
	state->cpu = cpu;
	state->filled = state->has_links = 0;
	state->walk.depth = state->walk.doubt = state->walk.guessed = state->walk.marks = 0;
	state->sample.header = (struct record_header){ RECORD_SAMPLE, cpu, bpf_ktime_get_ns() };
	state->sample.generation = 0;
	state->sample.is_user_task = true;
	state->sample.has_news = false;
	describe_task(&state->sample, &state->ids);
}

/* Where the next section goes, with room for so many words after its header; or NULL. */
INLINE __u64 *section_room(struct cpu_state *state, __u64 words)
{
	__u64 filled = state->filled;

	OPAQUE(filled);
	if (filled >= MAX_SECTION_WORDS - words)
		return NULL;
	OPAQUE(filled); /* or the address is worked out before the test */
	return &state->sections[filled];
}

/* Ends a section whose words have been written. An empty one is left out. */
INLINE void section_end(struct cpu_state *state, enum section_type type, __u64 words)
{
	__u64 *header = section_room(state, 0);

	if (header && words) {
		*header = SECTION(type, words);
		state->filled += 1 + words;
	}
}

/* `context` is the program's, of whatever type. */
INLINE void sample_kernel_stack(struct cpu_state *state, void *context)
{
	__u64 *section = section_room(state, MAX_KERNEL_FRAMES);
	long size = section ? bpf_get_stack(context, section + 1, MAX_KERNEL_FRAMES * 8, 0) : 0;

	section_end(state, SECTION_KERNEL_FRAMES, size > 0 ? (__u64)size / 8 : 0);
}

#include "runtime/sample_chain.h"

#include "doorbell.h"

/* Finds the sample's process, and what its interpreter is doing. */
INLINE void sample_process(struct cpu_state *state)
{
	if (!process_is_at_hand(state))
		enter_process(state);
	state->sample.generation = state->process.generation;
	if (state->process.generation && ring_if_remapped(state))
		state->process.generation = 0; /* which defers the walk */
	if (config.languages && state->process.interpreter.layout)
		state->has_links = sample_chain(state->cpu);
}

/* Walks from the registers that the caller has put in `raw_registers`. */
INLINE enum stop sample_user_stack(struct cpu_state *state)
{
	enum stop stop = take_user_registers(&state->raw_registers, &state->walk.registers);

	if (stop == WALK_ON) {
		sample_process(state);
		walk_begin(&state->walk);
		stop = unwind(state);
	} else if (stop == STOP_32_BIT) {
		walk_begin(&state->walk);
	}
	section_end(state, state->has_links ? SECTION_PLACED_FRAMES : SECTION_USER_FRAMES,
		    (__u64)state->walk.depth << state->has_links);
	if (state->walk.marks) {
		__u64 words = copy_marks(state);

		section_end(state, SECTION_MARKS, words);
		stop = words ? stop : STOP_TOO_DEEP;
	}
	return stop;
}

/* For a task in the kernel: fills `raw_registers`. Returns false if it has no user stack. */
INLINE bool sample_saved_registers(struct cpu_state *state)
{
	if (!task_has_user_stack(current_task())) {
		state->sample.is_user_task = in_user_task();
		return false;
	}
	read_saved_registers(&state->raw_registers);
	return true;
}

/* Returns false if there is no room for it. */
INLINE bool sample_deferral(struct cpu_state *state, __u64 root, struct space_stamp stamp)
{
	__u64 *section = section_room(state, DEFERRAL_WORDS);

	if (!section)
		return false;

	struct deferral *deferral = (struct deferral *)(section + 1);

	deferral->walk = state->walk;
	deferral->stack_root = root;
	deferral->stamp = stamp;
	section_end(state, SECTION_DEFERRAL, DEFERRAL_WORDS);
	return true;
}

INLINE bool sample_defer(struct cpu_state *state)
{
	__u64 root = task_stack_root(current_task());

	return send_stack(state->cpu, root) && sample_deferral(state, root, current_space_stamp());
}

/* Returns false if the ring is full. */
__noinline int sample_send(__u32 cpu, int stop)
{
	struct cpu_state *state = element(&cpu_states, cpu);

	if (!state)
		return false;

	struct sample_record *sample = &state->sample;
	bool needs_help = stop >= STOP_UNKNOWN_CODE && stop <= STOP_UNSUPPORTED;

	sample->stop = needs_help && !sample_defer(state) ? STOP_NO_ROOM : stop;
	sample->doubt = state->walk.doubt;
	sample->guessed = state->walk.guessed;

	/* User space drains on a timer, and is woken only if it has something to do at once. */
	__u64 wake = wake_if(needs_help || sample->has_news || ring_fuller_than(1));
	__u64 words = state->filled;

	OPAQUE(words);
	return words <= MAX_SECTION_WORDS &&
	       bpf_ringbuf_output(&ring, sample, sizeof(*sample) + words * 8, wake) == 0;
}
