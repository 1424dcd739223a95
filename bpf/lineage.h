/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Says who started the current process, and with which arguments. That is sent only until the
 * process is published, so one that is never sampled costs nothing, and one that is gone within
 * milliseconds is still known.
 */
#pragma once

#include "sample.h"
#include "scope.h"

/* Returns false if the task is not to be told of: it is outside our namespace, or excluded. */
__noinline int lineage_add(__u32 cpu, __u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	struct cpu_state *state = element(&cpu_states, cpu);
	__u64 *section = state ? section_room(state, LINEAGE_WORDS) : NULL;

	if (!section)
		return false;

	struct lineage_record *record = (struct lineage_record *)(section + 1);
	__u32 pid = task_id(task);
	int verdicts = verdicts_on(task);
	__u64 count = record->count;

	OPAQUE(count);
	if (!pid || (verdicts & CGROUP_EXCLUDED) || count >= MAX_LINEAGE)
		return false;

	struct lineage_member *member = &record->members[count];

	member->key.start_time = BPF_CORE_READ(task, start_time);
	member->key.exec_id = BPF_CORE_READ(task, self_exec_id);
	member->key.tgid = BPF_CORE_READ(task, tgid);
	member->pid = pid;
	member->in_scope = verdicts_admit(verdicts, pid);
	bpf_core_read(member->name, COMM_SIZE, &task->comm);
	record->count = count + 1;
	return true;
}

INLINE void read_arguments(struct task_struct *task, struct script_clues *clues)
{
	__u64 start = BPF_CORE_READ(task, mm, arg_start);
	__u64 size = BPF_CORE_READ(task, mm, arg_end) - start;

	OPAQUE(size);
	if (size > sizeof(clues->arguments))
		size = sizeof(clues->arguments);
	if (bpf_probe_read_user(clues->arguments, size, (void *)start) == 0)
		clues->size = size;
	clues->folder_inode = BPF_CORE_READ(task, fs, pwd.dentry, d_inode, i_ino);
}

/* Only the current task's arguments can be read. */
__noinline int sample_lineage_of(__u32 cpu, __u64 address)
{
	struct cpu_state *state = element(&cpu_states, cpu);
	__u64 *section = state ? section_room(state, LINEAGE_WORDS) : NULL;

	if (!section)
		return 0;

	struct lineage_record *record = (struct lineage_record *)(section + 1);
	struct task_struct *task = (struct task_struct *)address;

	record->count = record->clues.size = 0;
	if (task == current_task() && task_has_user_stack(task))
		read_arguments(task, &record->clues);
	task = BPF_CORE_READ(task, group_leader);
	for (int i = 0; i < MAX_LINEAGE && lineage_add(cpu, (__u64)task); i++)
		task = BPF_CORE_READ(task, real_parent, group_leader);
	section_end(state, SECTION_LINEAGE, LINEAGE_WORDS);
	return 0;
}

INLINE void sample_lineage(__u32 cpu)
{
	sample_lineage_of(cpu, (__u64)current_task());
}
