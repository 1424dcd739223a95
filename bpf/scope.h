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
	__uint(max_entries, 1);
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

/* Old kernels have no atomic but addition. It will do: a pid's bit has one writer at a time. */
INLINE void pid_assign(enum pid_set set, __u32 pid, bool member)
{
	__u64 *word = pid_word(set, pid);

	if (word && member != !!(*word & PID_BIT(pid)))
		ATOMIC_ADD(word, member ? PID_BIT(pid) : -PID_BIT(pid));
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
		else if (i == 0)
			verdicts |= CGROUP_UNJUDGED;
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return verdicts;
}

INLINE int verdicts_on(struct task_struct *task)
{
	return config.scope_cgroups ? cgroup_verdicts((__u64)task) : 0;
}

INLINE bool verdicts_admit(int verdicts, __u32 pid)
{
	if (config.scope_excludes && (verdicts & (CGROUP_EXCLUDED | CGROUP_UNJUDGED)))
		return false;
	return config.scope_all || (verdicts & CGROUP_INCLUDED) ||
	       (config.scope_pids && pid_in(PIDS_CHOSEN, pid));
}

INLINE bool in_scope(struct task_struct *task, __u32 pid)
{
	return verdicts_admit(verdicts_on(task), pid);
}

INLINE void judge(struct task_struct *task, __u32 pid)
{
	int verdicts = verdicts_on(task);

	pid_assign(PIDS_ADMITTED, pid, verdicts_admit(verdicts, pid));
	pid_assign(PIDS_BARRED, pid, verdicts & CGROUP_EXCLUDED);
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
		judge(child, pid);
	}
	return 0;
}

INLINE void judge_exec(struct task_struct *task)
{
	__u32 pid = task_id(task);

	if (!pid)
		return;
	if (pid == config.command_pid)
		pid_assign(PIDS_CHOSEN, pid, true);
	judge(task, pid);
}

/* A service joins its cgroup between fork and exec. */
SEC("raw_tracepoint/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	judge_exec((struct task_struct *)context->args[0]);
	return 0;
}

/* These two are for exclusions alone. Exec renames a task before it maps any file. */
SEC("raw_tracepoint/task_rename")
int on_rename(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];

	if (task == current_task() && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		judge_exec(task);
	return 0;
}

/* A task in exec is left to judge itself. */
SEC("raw_tracepoint/cgroup_attach_task")
int on_move(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[2];
	__u32 pid = task_id(task);

	if (pid && BPF_CORE_READ(task, group_leader) == task &&
	    !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		judge(task, pid);
	return 0;
}
