// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Runs at each tick of each CPU's clock event. A tick in scope becomes exactly one sample in the
 * ring, or one count of `lost`. If the walk needs something that the kernel side lacks, the sample
 * is deferred: it takes the registers and a copy of the rest of the stack, and user space ends it.
 */
#include "scope.h"
#include "unwind.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Each CPU may copy 64 MiB of stack a second, and run a quarter of a second ahead of that. */
#define COPY_NS_A_PAGE (1000000000ULL * COPY_PAGE / (64 << 20))
#define COPY_BURST_NS 250000000ULL

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sampler_counters);
} counters SEC(".maps");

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
__noinline int send_stack(__u32 cpu)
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
	__u64 root = task_stack_root(current_task());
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

INLINE void describe_task(struct sample_record *sample, __u64 host_ids)
{
	sample->key.start_time = LEADER(start_time);
	sample->key.exec_id = CURRENT(self_exec_id);
	sample->key.tgid = host_ids >> 32;
	sample->cgroup = bpf_get_current_cgroup_id();
	read_name(sample->process, true);
	if ((__u32)host_ids == host_ids >> 32) {
		sample->tid = sample->pid;
		__builtin_memcpy(sample->thread, sample->process, COMM_SIZE);
	} else {
		sample->tid = config.in_host_namespace ? (__u32)host_ids : task_id(current_task());
		read_name(sample->thread, false);
	}
}

INLINE __u16 walk_kernel_stack(struct bpf_perf_event_data *context, struct cpu_state *state)
{
	if (in_user_mode(context))
		return 0;

	long size = bpf_get_stack(context, state->frames, MAX_KERNEL_FRAMES * 8, 0);

	return size > 0 ? (__u64)size / 8 : 0;
}

INLINE enum stop walk_user_stack(struct bpf_perf_event_data *context, struct task_struct *task,
				 struct cpu_state *state)
{
	enum stop stop = STOP_KERNEL_ONLY;

	state->sample.generation = 0;
	state->walk.depth = state->walk.doubt = state->walk.guessed = 0;
	if (in_user_mode(context) || task_has_user_stack(task))
		stop = read_user_registers(context, task, &state->raw_registers,
					   &state->walk.registers);
	if (stop == WALK_ON || stop == STOP_32_BIT)
		walk_begin(&state->walk);
	return stop ? stop : unwind(state);
}

/* Returns false if the ring is full. */
__noinline int send_sample(__u32 cpu, int stop)
{
	struct cpu_state *state = element(&cpu_states, cpu);

	if (!state)
		return false;

	struct sample_record *sample = &state->sample;
	bool needs_help = stop >= STOP_UNKNOWN_CODE && stop <= STOP_UNSUPPORTED;
	bool deferred = needs_help && send_stack(cpu);
	__u64 words = sample->kernel_depth + (__u64)state->walk.depth;

	sample->header.type = deferred ? RECORD_DEFERRED_SAMPLE : RECORD_SAMPLE;
	sample->stop = needs_help && !deferred ? STOP_NO_ROOM : stop;
	sample->user_depth = state->walk.depth;
	sample->doubt = state->walk.doubt;
	sample->guessed = state->walk.guessed;

	/* User space drains on a timer, and is woken only if it has something to do at once. */
	__u64 wake = needs_help || ring_fuller_than(1) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;

	OPAQUE(words);
	if (words > MAX_FRAMES)
		return false;
	if (deferred) {
		__builtin_memcpy(&state->frames[words], &state->walk, sizeof(state->walk));
		words += WALK_WORDS;
	}
	return bpf_ringbuf_output(&ring, sample, sizeof(*sample) + words * 8, wake) == 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
	struct task_struct *task = current_task();
	__u64 host_ids = bpf_get_current_pid_tgid();
	__u32 pid = host_ids >> 32;

	if (pid && !config.in_host_namespace)
		pid = task_id(BPF_CORE_READ(task, group_leader));
	learn_user_registers(context, task);
	/* Pid 0 is a task outside our namespace or, on the host, an idle CPU. */
	if (!pid && !(config.in_host_namespace && on_interrupt_stack(context, task)))
		return 0;
	if (!in_scope(task, pid))
		return 0;

	__u32 cpu = bpf_get_smp_processor_id();
	struct sampler_counters *count = element(&counters, 0);
	struct cpu_state *state = element(&cpu_states, cpu);

	if (!count || !state)
		return 0;
	count->samples++;

	state->cpu = state->sample.header.cpu = cpu;
	state->sample.header.time = bpf_ktime_get_ns();
	state->sample.pid = pid;
	describe_task(&state->sample, host_ids);
	state->sample.kernel_depth = walk_kernel_stack(context, state);
	if (!send_sample(cpu, walk_user_stack(context, task, state)))
		count->lost++;
	return 0;
}
