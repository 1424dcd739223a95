// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Runs at each tick of each CPU's clock event. A tick in scope becomes exactly one sample in the
 * ring, or one count of `lost`.
 */
#include "lineage.h"
#include "sample.h"
#include "scope.h"
#include "wait_sweep.h"

/* One in so many. Reading the clock waits for every cache miss that the sample has left behind. */
#define TIMED_SAMPLES 8

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* CPUs share them by number. A per-CPU map would cost each sample another miss in the TLB. */
struct sampler_counters counters[COUNTER_SETS] __attribute__((aligned(64)));

/* The command may not have joined the scope yet. */
SEC("raw_tracepoint/sched_process_exec")
int on_program(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	__u32 pid = task_id(task);

	if (pid && (pid == config.command_pid || in_scope(task, pid)))
		ring_if_unfamiliar(task, pid);
	return 0;
}

enum tick {
	TICK_IGNORED,
	TICK_KERNEL_ONLY,
	TICK_WITH_USER_STACK,
};

/* Takes all of a tick's sample that comes before the walk. */
APART enum tick begin_tick_sample(struct cpu_state *state, __u32 cpu,
				  struct bpf_perf_event_data *context)
{
	struct task_struct *task = current_task();

	identify_task(state);
	learn_user_registers(context, task);
	if (!state->ids.pid && !(config.in_host_namespace && on_interrupt_stack(context, task)))
		return TICK_IGNORED;
	if (!in_scope(task, state->ids.pid))
		return TICK_IGNORED;
	sample_begin(state, cpu);
	if (in_user_mode(context)) {
		state->raw_registers = context->regs;
		return TICK_WITH_USER_STACK;
	}
	sample_kernel_stack(state, context);
	return sample_saved_registers(state) ? TICK_WITH_USER_STACK : TICK_KERNEL_ONLY;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_state *state = element(&cpu_states, cpu);
	enum tick tick = state ? begin_tick_sample(state, cpu, context) : TICK_IGNORED;

	if (tick == TICK_IGNORED)
		return 0;

	struct sampler_counters *count = &counters[cpu % COUNTER_SETS];

	ATOMIC_ADD(&count->samples, 1);

	enum stop stop = tick == TICK_WITH_USER_STACK ? sample_user_stack(state) : STOP_KERNEL_ONLY;

	if (!state->sample.generation && state->sample.is_user_task)
		sample_lineage(cpu);
	if (!sample_send(cpu, stop))
		ATOMIC_ADD(&count->lost, 1);
	if (++state->ticks % TIMED_SAMPLES == 0)
		ATOMIC_ADD(&count->time,
			   TIMED_SAMPLES * (bpf_ktime_get_ns() - state->sample.header.time));
	return 0;
}
