/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which tasks are sampled. The test reads the kernel's own structs, and none of a task's memory. */
#pragma once

#include "kernel.h"

#define MAX_CGROUP_DEPTH 32

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, PID_WORD(PID_SETS, 0));
	__type(key, __u32);
	__type(value, __u64);
} pid_sets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);  /* the cgroup's id */
	__type(value, __u8); /* enum cgroup_verdict */
} cgroups SEC(".maps");

INLINE __u64 *pid_word(enum pid_set set, __u32 pid)
{
	__u32 index = PID_WORD(set, pid % PID_LIMIT);

	return bpf_map_lookup_elem(&pid_sets, &index);
}

INLINE bool pid_in(enum pid_set set, __u32 pid)
{
	const __u64 *word = pid_word(set, pid);

	return word && (*word & PID_BIT(pid));
}

/* Old kernels have no atomic but addition. It will do: only a pid's own task changes its bit. */
INLINE void pid_assign(enum pid_set set, __u32 pid, bool member)
{
	__u64 *word = pid_word(set, pid);

	if (word && member != !!(*word & PID_BIT(pid)))
		__sync_fetch_and_add(word, member ? PID_BIT(pid) : -PID_BIT(pid));
}

/* The verdicts on a task's cgroup and on all above it. */
__noinline int cgroup_verdicts(__u64 task)
{
	struct cgroup *cgroup = BPF_CORE_READ((struct task_struct *)task, cgroups, dfl_cgrp);
	int verdicts = 0;

	for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++) {
		__u64 id = BPF_CORE_READ(cgroup, kn, id);
		const __u8 *verdict = bpf_map_lookup_elem(&cgroups, &id);

		if (verdict)
			verdicts |= *verdict;
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return verdicts;
}

INLINE bool in_scope(struct task_struct *task, __u32 pid)
{
	int verdicts = config.scope_cgroups ? cgroup_verdicts((__u64)task) : 0;

	if (verdicts & CGROUP_EXCLUDED)
		return false;
	return config.scope_all || verdicts || (config.scope_pids && pid_in(PIDS_CHOSEN, pid));
}

/* Runs before the child does. It also wipes what an earlier owner of the pid left behind. */
SEC("raw_tracepoint/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (struct task_struct *)context->args[0];
	struct task_struct *child = (struct task_struct *)context->args[1];

	if (BPF_CORE_READ(child, group_leader) != child)
		return 0;

	__u32 pid = task_id(child);

	if (pid) {
		pid_assign(PIDS_CHOSEN, pid,
			   pid_in(PIDS_CHOSEN, task_id(BPF_CORE_READ(parent, group_leader))));
		pid_assign(PIDS_ADMITTED, pid, in_scope(child, pid));
	}
	return 0;
}

/* A service joins its cgroup between fork and exec. */
SEC("raw_tracepoint/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	__u32 pid = task_id(task);

	if (!pid)
		return 0;
	if (pid == config.command_pid)
		pid_assign(PIDS_CHOSEN, pid, true);
	pid_assign(PIDS_ADMITTED, pid, in_scope(task, pid));
	return 0;
}
