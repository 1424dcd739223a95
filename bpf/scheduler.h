/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The part of kernel.h that is about the scheduler. These take the pointer to a task that the
 * kernel gives to a program with BTF, which can be followed without a helper.
 */
#pragma once

#include "kernel.h"
#include "waits.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct rq {
	__u64 clock;
};
struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_self_time; /* from Linux 6.5 */
	__u64 throttled_clock_pelt_time; /* from 5.19 */
	__u64 throttled_clock_task_time;
};
struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};
struct sched_info {
	unsigned long long run_delay;
	unsigned long long last_queued;
};
struct task_struct___scheduled {
	long state;
	unsigned int __state; /* NOLINT(bugprone-reserved-identifier) from Linux 5.14 */
	unsigned int on_cpu;
	struct sched_entity se;
	struct sched_info sched_info;
	unsigned in_iowait : 1;
	unsigned long jobctl;
	unsigned long nvcsw;
	unsigned long nivcsw;
};
struct bpf_iter_meta {
	struct seq_file *seq;
};
struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};
#pragma clang attribute pop

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define JOBCTL_TRAP_FREEZE (1 << 23) /* by a cgroup */
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000 /* from Linux 6.1 */
#define PF_FROZEN 0x10000  /* before that */

INLINE struct task_struct___scheduled *scheduled(struct task_struct *task)
{
	return (void *)task;
}

/* For global functions, which take only numbers. */
INLINE __u64 task_address(struct task_struct *task)
{
	__u64 address;

	bpf_probe_read_kernel(&address, sizeof(address), &task);
	return address;
}

INLINE __u64 task_switches(struct task_struct *task)
{
	return scheduled(task)->nvcsw + scheduled(task)->nivcsw;
}

INLINE __u64 task_cpu_time(struct task_struct *task)
{
	return scheduled(task)->se.sum_exec_runtime;
}

INLINE bool task_is_on_cpu(struct task_struct *task)
{
	return scheduled(task)->on_cpu;
}

/* Of a task that is off the CPU, or leaving it of its own accord. */
INLINE __u32 task_wait_state(struct task_struct *task)
{
	struct task_struct___scheduled *own = scheduled(task);
	__u32 state = bpf_core_field_exists(own->__state) ? own->__state : (__u32)own->state;

	if (!state)
		return WAIT_RUNNABLE;
	if ((state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN)) || (task->flags & PF_FROZEN) ||
	    (own->jobctl & JOBCTL_TRAP_FREEZE))
		return WAIT_UNCOUNTED;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE ||
	    BPF_CORE_READ_BITFIELD(own, in_iowait))
		return WAIT_DISK;
	return WAIT_BLOCKED;
}

INLINE bool kernel_times_queues(void)
{
	return bpf_core_field_exists(struct task_struct___scheduled, sched_info.run_delay) &&
	       bpf_core_field_exists(struct sched_entity, cfs_rq);
}

/* The time that the task has spent in run queues, without its present stay in one. */
INLINE __u64 task_queued_before(struct task_struct *task)
{
	return kernel_times_queues() ? scheduled(task)->sched_info.run_delay : 0;
}

/* The same, with it. A queue's clock stands still between the scheduler's visits. */
INLINE __u64 task_queued(struct task_struct *task)
{
	if (!kernel_times_queues())
		return 0;

	__u64 since = scheduled(task)->sched_info.last_queued;
	__u64 now = scheduled(task)->se.cfs_rq->rq->clock;

	return task_queued_before(task) + (since && now > since ? now - since : 0);
}

/* The queue of the task's cgroup on its CPU; NULL if the kernel has no CPU quotas. */
INLINE struct cfs_rq *task_group_queue(struct task_struct *task)
{
	return bpf_core_field_exists(struct cfs_rq, throttle_count) ? scheduled(task)->se.cfs_rq
								    : NULL;
}

#define QUEUE_FIELD(queue, field, is_typed) \
	((is_typed) ? (queue)->field : BPF_CORE_READ(queue, field))

/* The sum of the queue's throttlings that have ended. */
INLINE __u64 queue_throttled(struct cfs_rq *queue, bool is_typed)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return QUEUE_FIELD(queue, throttled_clock_self_time, is_typed);
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return QUEUE_FIELD(queue, throttled_clock_pelt_time, is_typed);
	if (bpf_core_field_exists(queue->throttled_clock_task_time))
		return QUEUE_FIELD(queue, throttled_clock_task_time, is_typed);
	return 0;
}

INLINE bool task_is_throttled(struct task_struct *task)
{
	return bpf_core_field_exists(struct cfs_rq, throttle_count) &&
	       scheduled(task)->se.cfs_rq->throttle_count;
}

/* The user registers that the kernel saved as the task entered it. */
INLINE void task_read_registers(struct task_struct *task, bpf_user_pt_regs_t *ret)
{
	if (config.has_task_pt_regs)
		bpf_probe_read_kernel(ret, sizeof(*ret), (void *)bpf_task_pt_regs(task));
	else
		bpf_probe_read_kernel(ret, sizeof(*ret),
				      BPF_CORE_READ(task, stack) + user_registers_offset);
}

/* A hash of its user pc and sp, which is never 0. `room` is for old kernels. */
INLINE __u32 task_site_tag(struct task_struct *task, bpf_user_pt_regs_t *room)
{
	const bpf_user_pt_regs_t *saved = room;

	if (config.has_task_pt_regs)
		saved = (void *)bpf_task_pt_regs(task);
	else
		task_read_registers(task, room);
	return (registers_pc(saved) * 0x9e3779b97f4a7c15 ^
		registers_sp(saved) * 0xd6e8feb86659fd93) >>
		       32 |
	       1;
}
