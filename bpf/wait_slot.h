/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The life of a thread's slot, for the hook and the sweep alike. Once the hook has seen a thread in
 * this attachment, it alone times its waits. Until then, whichever comes first catches up with what
 * the thread did unseen.
 */
#pragma once

#include "sample.h"
#include "scheduler.h"
#include "scope.h"
#include "wait_table.h"

#define SHORTEST_THROTTLING 100000 /* ns */
#define MEAN_WEIGHT 8		   /* a wait is one part in so many of its site's mean */

volatile struct wait_control wait_control;

INLINE __u64 least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

INLINE __u64 excess(__u64 a, __u64 b)
{
	return a > b ? a - b : 0;
}

INLINE __u64 wait_clock(void)
{
	return wait_control.base +
	       (wait_control.is_attached
			? excess(bpf_ktime_get_ns(), wait_control.attached_at) * wait_control.weight
			: 0);
}

INLINE struct wait_site *site_at(struct wait_slot *slot, __u64 index)
{
	OPAQUE(index);
	if (index >= WAIT_SITES)
		index = SITE_OTHER;
	OPAQUE(index);
	return &slot->sites[index];
}

INLINE __u32 process_id(struct task_struct *task)
{
	return config.in_host_namespace ? (__u32)task->tgid : task_id(task->group_leader);
}

/* Threads of the kernel's, and the profiler with its helpers, would be nothing but rest. */
APART bool waits_are_wanted(struct task_struct *task)
{
	if (task->flags & (PF_KTHREAD | PF_EXITING))
		return false;

	__u32 pid = process_id(task);

	if (!pid || pid == wait_control.own_pid ||
	    !in_scope(config.scope_cgroups ? (void *)task_address(task) : NULL, pid))
		return false;

	char name[4] = { 0 };

	bpf_core_read(name, 3, &task->comm);
	return name[0] != 'p' || name[1] != 'l' || name[2] != '-' ||
	       process_id(task->real_parent) != wait_control.own_pid;
}

/* As describe_task(), for any task. */
APART int describe_thread(struct sample_record *record, struct task_struct *task, __u32 type)
{
	struct task_struct *leader = task->group_leader;

	*record = (struct sample_record){
		.header = { type, 0, bpf_ktime_get_ns() },
		.key = { leader->start_time, task->self_exec_id, task->tgid },
		.cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id),
		.is_user_task = true,
	};
	record->pid = process_id(task);
	record->tid = task_id(task);
	bpf_core_read(record->process, COMM_SIZE, &leader->comm);
	bpf_core_read(record->thread, COMM_SIZE, &task->comm);
	return 0;
}

/* The hook gives such a thread its slot, when it first leaves a CPU. */
INLINE bool is_newborn(struct task_struct *task, __u64 switches)
{
	return task->start_time > wait_control.attached_at && task_switches(task) == switches;
}

/* Gives the task a slot, if there is room. */
APART int slot_begin(struct task_struct *task)
{
	__u32 index = 0;
	struct wait_slot *slot = slot_take(&index);

	if (!slot) {
		wait_control.missed++;
		return 0;
	}
	slot->began_at = bpf_ktime_get_ns();
	slot->id = (__u64)bpf_get_prandom_u32() << 32 ^ slot->began_at;
	slot->exec_id = task->self_exec_id;
	slot->ran_before = task_cpu_time(task);
	slot->followed = -1;
	if (is_newborn(task, 1))
		slot->began_at = task->start_time;
	slot_assign(slot, index, task);
	return 0;
}

/* The site with this tag, or else a free one; or else 0. */
INLINE __u32 find_site(const struct wait_slot *slot, __u32 tag)
{
	for (__u32 i = FIRST_TAGGED_SITE; i < WAIT_SITES; i++)
		if (slot->tags[i] == tag || !slot->tags[i])
			return i;
	return 0;
}

INLINE __u32 *tag_at(struct wait_slot *slot, __u64 index)
{
	OPAQUE(index);
	if (index >= WAIT_SITES)
		index = SITE_OTHER;
	OPAQUE(index);
	return &slot->tags[index];
}

INLINE void begin_wait(struct wait_slot *slot, struct task_struct *task, __u32 state, __u32 site,
		       __u64 now)
{
	struct cfs_rq *queue = task_group_queue(task);

	slot->switches = task_switches(task);
	slot->left_at = now;
	slot->ran_at_leaving = task_cpu_time(task);
	slot->queued_before = task_queued_before(task);
	slot->throttled_before = queue_throttled(queue, true);
	slot->run_queue = (__u64)queue;
	slot->state = state;
	slot->site = site;
	site_at(slot, site)->used_at = slot->switches;
	barrier();
	slot->is_waiting = true;
}

enum wait_view {
	WAIT_WAS_MISSED, /* the task has moved on, so only the slot knows of the wait */
	WAIT_GOES_ON,
	WAIT_ENDS,
};

/* Divides the slot's wait, up to `now`, among the states. */
INLINE void split_wait(const struct wait_slot *slot, struct task_struct *task, __u64 now,
		       enum wait_view view, __u64 times[static WAIT_STATES])
{
	__u64 length =
		slot->is_waiting && slot->state != WAIT_UNCOUNTED ? excess(now, slot->left_at) : 0;
	__u64 queued = slot->state == WAIT_RUNNABLE ? length : 0, throttled = 0;
	__u64 counted = view == WAIT_WAS_MISSED ? 0
						: excess(task_queued(task), slot->queued_before) *
							  wait_control.weight;

	/* The kernel dates a preemption from its cause, and its counter is the one that users know.
	 */
	if (queued && counted && view == WAIT_ENDS && slot->left_at > wait_control.base)
		length = queued = counted;
	else if (!queued)
		queued = least(length, counted);
	if (view == WAIT_GOES_ON && task_is_throttled(task))
		throttled = queued;
	else if (queued > SHORTEST_THROTTLING && view != WAIT_WAS_MISSED)
		throttled = least(queued, excess(queue_throttled((void *)slot->run_queue, false),
						 slot->throttled_before) *
						  wait_control.weight);
	times[WAIT_BLOCKED] = slot->state == WAIT_DISK ? 0 : length - queued;
	times[WAIT_DISK] = slot->state == WAIT_DISK ? length - queued : 0;
	times[WAIT_RUNNABLE] = queued - throttled;
	times[WAIT_THROTTLED] = throttled;
}

/* All but `open`, which is left zeroed. */
INLINE void fill_report(struct wait_report *report, const struct wait_slot *slot,
			struct task_struct *task, enum report_cause cause)
{
	describe_thread(&report->thread, task, RECORD_WAITS);
	report->cause = cause;
	report->evicted = 0;
	report->born = task->start_time;
	report->ran = task_cpu_time(task) - slot->ran_before;
	__builtin_memset(report->open, 0, sizeof(report->open));
	bpf_probe_read_kernel(&report->slot, sizeof(*slot), slot);
}

/* `open` is NULL unless a wait ends. Returns false if the ring is full. */
APART bool send_report(const struct wait_slot *slot, struct task_struct *task,
		       enum report_cause cause, __u32 evicted, const __u64 *open)
{
	struct wait_report *report = bpf_ringbuf_reserve(&ring, sizeof(*report), 0);

	if (!report)
		return false;
	fill_report(report, slot, task, cause);
	report->evicted = evicted;
	if (open)
		__builtin_memcpy(report->open, open, sizeof(report->open));
	bpf_ringbuf_submit(report, wake_if(ring_fuller_than(1)));
	return true;
}

INLINE void end_wait(struct wait_slot *slot, struct task_struct *task, __u64 now,
		     enum wait_view view)
{
	struct wait_site *site = site_at(slot, slot->site);
	__u64 times[WAIT_STATES];

	split_wait(slot, task, now, view, times);
	if (slot->followed == slot->switches)
		send_report(slot, task, REPORT_WAIT_ENDS, 0, times);
	if (!*(volatile __u8 *)&slot->is_waiting) /* the other has caught up meanwhile */
		return;
	slot->is_waiting = false;
	barrier();
	for (int state = 0; state < WAIT_STATES; state++)
		site->times[state] += times[state];

	__u64 length = least(excess(now, slot->left_at), MEAN_WEIGHT * wait_control.period) + 1;

	site->mean =
		site->mean ? (site->mean * (MEAN_WEIGHT - 1) + length) / MEAN_WEIGHT + 1 : length;
	site->count++;
}

/* Whether the hook has been attached for all of the slot's wait, and so should see its end. */
INLINE bool is_watched(const struct wait_slot *slot)
{
	return wait_control.is_attached && slot->left_at >= wait_control.base;
}

/* When a task that has run since the slot's wait came back: the rest of the time was CPU time. */
INLINE __u64 time_of_return(const struct wait_slot *slot, struct task_struct *task, __u64 now)
{
	return excess(now, excess(task_cpu_time(task), slot->ran_at_leaving) * wait_control.weight);
}

/*
 * Ends the wait, if there is one, of a task that has run since. Mostly it came back while the hook
 * was detached. But a kernel can also switch to a task without calling the hook.
 */
APART int end_unseen_wait(struct wait_slot *slot, struct task_struct *task, __u64 now)
{
	if (!slot->is_waiting)
		return 0;

	bool was_watched = is_watched(slot);

	if (was_watched)
		wait_control.unseen_returns++;
	end_wait(slot, task, was_watched ? time_of_return(slot, task, now) : wait_control.base,
		 was_watched ? WAIT_ENDS : WAIT_WAS_MISSED);
	return 0;
}

/* Makes the slot agree with a task that is off the CPU, and is taken to have been so since `since`.
 */
APART int catch_up(struct wait_slot *slot, struct task_struct *task, __u64 since,
		   bpf_user_pt_regs_t *room)
{
	if (slot->is_waiting && slot->switches == task_switches(task))
		return 0;
	end_unseen_wait(slot, task, since);

	__u32 state = task_wait_state(task), tag = task_site_tag(task, room);
	__u32 site = find_site(slot, tag);

	if (state == WAIT_RUNNABLE && *tag_at(slot, site) != tag)
		site = SITE_PREEMPTED;
	else if (site)
		*tag_at(slot, site) = tag;
	else
		site = SITE_OTHER;
	begin_wait(slot, task, state, site, since);
	return 0;
}

/* The thread has exited, run exec, or left the scope. A wait that is still open is cut at `now`. */
APART int slot_end(struct wait_slot *slot, struct task_struct *task, __u64 now)
{
	if (slot->is_waiting)
		end_wait(slot, task, now, WAIT_WAS_MISSED);
	if (!send_report(slot, task, REPORT_LAST, 0, NULL))
		wait_control.missed++;
	slot_release(task);
	return 0;
}
