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

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sampler_counters);
} counters SEC(".maps");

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

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
	struct task_struct *task = current_task();
	__u64 host_ids = bpf_get_current_pid_tgid();
	__u32 pid = host_ids >> 32;

	if (pid && !config.in_host_namespace)
		pid = current_id(true);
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

	bool has_user_stack = true;

	sample_begin(state, cpu, pid, host_ids);
	if (in_user_mode(context)) {
		state->raw_registers = context->regs;
	} else {
		sample_kernel_stack(state, context);
		has_user_stack = sample_saved_registers(state);
	}

	enum stop stop = has_user_stack ? sample_user_stack(state) : STOP_KERNEL_ONLY;

	if (!state->sample.generation && state->sample.is_user_task)
		sample_lineage(cpu);
	if (!sample_send(cpu, stop))
		count->lost++;
	if (count->samples % TIMED_SAMPLES == 0)
		count->time += TIMED_SAMPLES * (bpf_ktime_get_ns() - state->sample.header.time);
	return 0;
}
