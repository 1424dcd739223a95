/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Visits every task, when user space reads the iterator. It gives slots to the threads that were
 * asleep before the hook came, reports sums with the open waits in them, and finds sleepers that
 * lack a stack. Their memory cannot be read from here, so each becomes a deferred sample whose
 * stack the opener has yet to copy.
 *
 * Each record comes after a word that holds its size. When the buffer is full, the kernel drops
 * what was written for this task and runs the program on it again.
 */
#pragma once

#include "wait_hook.h"

/* One sweep runs at a time. */
static struct {
	struct wait_report report;
	bpf_user_pt_regs_t registers;
} sweep_room;

INLINE bool sweep_write(struct seq_file *out, const void *record, __u64 size)
{
	__u64 header = size;

	return bpf_seq_write(out, &header, sizeof(header)) == 0 &&
	       bpf_seq_write(out, record, size) == 0;
}

APART bool sweep_report(struct seq_file *out, const struct wait_slot *slot,
			struct task_struct *task)
{
	struct wait_report *report = &sweep_room.report;

	fill_report(report, slot, task, REPORT_SWEEP);

	bool goes_on = report->slot.switches == task_switches(task) && !task_is_on_cpu(task);
	__u64 until = wait_control.sweep.clock;

	if (!goes_on && is_watched(&report->slot))
		until = least(until, time_of_return(&report->slot, task, wait_clock()));
	split_wait(&report->slot, task, until, goes_on ? WAIT_GOES_ON : WAIT_WAS_MISSED,
		   report->open);
	return sweep_write(out, report, sizeof(*report));
}

INLINE bool lacks_stack(const struct wait_slot *slot, struct task_struct *task)
{
	if (!wait_control.is_attached ||
	    wait_control.sweep.sleepers >= wait_control.sweep.max_sleepers || !slot->is_waiting ||
	    slot->state > WAIT_DISK)
		return false;
	if (slot->followed == slot->switches
		    ? slot->round == wait_control.sweep.round
		    : ((slot->walked | slot->swept) >> slot->site & 1) &&
			      slot->left_at + wait_control.sweep.old_age > wait_control.sweep.clock)
		return false;
	return !task_is_on_cpu(task) && task_wait_state(task) <= WAIT_DISK;
}

/* As a walk that was deferred at its first frame. Returns why it stops. */
INLINE enum stop defer_sleeper(struct cpu_state *state, struct task_struct *task)
{
	if (!task_has_user_stack(task))
		return STOP_KERNEL_ONLY;
	task_read_registers(task, &state->raw_registers);

	enum stop stop = take_user_registers(&state->raw_registers, &state->walk.registers);

	if (stop != WALK_ON)
		return stop;
	walk_begin(&state->walk);
	section_end(state, SECTION_USER_FRAMES, 1);
	return sample_deferral(state, task_stack_root(task), (struct space_stamp){ 0 })
		       ? STOP_UNKNOWN_CODE
		       : STOP_NO_ROOM;
}

APART int sweep_sleeper(struct seq_file *out, struct wait_slot *slot, struct task_struct *task)
{
	const struct wait_slot *seen = &sweep_room.report.slot;
	__u32 index = wait_control.sweep.state_index;
	struct cpu_state *state = element(&cpu_states, index);

	if (!state)
		return 0;
	state->cpu = index;
	state->filled = 0;
	describe_thread(&state->sample, task, RECORD_SAMPLE);
	sample_wait_mark(state,
			 &(struct wait_mark){ seen->id, seen->switches, WAIT_CERTAIN, seen->site,
					      true, BPF_CORE_READ(task, thread.THREAD_POINTER) });

	__u64 *section = section_room(state, MAX_KERNEL_FRAMES);
	long size = section ? bpf_get_task_stack(task, section + 1, MAX_KERNEL_FRAMES * 8, 0) : 0;

	section_end(state, SECTION_KERNEL_FRAMES, size > 0 ? (__u64)size / 8 : 0);
	state->sample.stop = defer_sleeper(state, task);
	sample_lineage_of(index, task_address(task));

	__u64 words = state->filled;

	OPAQUE(words);
	if (words > MAX_SECTION_WORDS ||
	    !sweep_write(out, &state->sample, sizeof(state->sample) + words * 8))
		return 0;
	slot->round = wait_control.sweep.round;
	slot->swept |= 1U << seen->site;
	slot->followed = seen->switches;
	wait_control.sweep.sleepers++;
	return 0;
}

/* Gives the task a slot that agrees with it, if need be. Returns false if it has none. */
APART bool sweep_catch_up(struct task_struct *task)
{
	struct wait_slot *slot = slot_of(task);

	if (!wait_control.is_attached)
		return slot;
	if (!slot && !is_newborn(task, 0) && waits_are_wanted(task)) {
		slot_begin(task);
		/* Its exit may have looked for the slot just too soon. */
		if (*(volatile unsigned int *)&task->flags & PF_EXITING) {
			slot_release(task);
			return false;
		}
		slot = slot_of(task);
	}
	if (!slot || slot->epoch == wait_control.epoch)
		return slot;
	if (!task_is_on_cpu(task))
		catch_up(slot, task, wait_control.sweep.clock, &sweep_room.registers);
	else
		end_unseen_wait(slot, task, wait_control.sweep.clock);
	return true;
}

SEC("iter/task")
int on_sweep(struct bpf_iter__task *context)
{
	struct seq_file *out = context->meta->seq;
	struct task_struct *task = context->task;

	if (!task || (task->flags & PF_KTHREAD) || !sweep_catch_up(task))
		return 0;

	struct wait_slot *slot = slot_of(task);

	if (!slot)
		return 0;

	bool is_sleeper = lacks_stack(slot, task);

	if (!is_sleeper && !wait_control.sweep.reports_all)
		return 0;
	if (!waits_are_wanted(task) && !(task->flags & PF_EXITING))
		slot_end(slot, task, wait_control.sweep.clock);
	else if (sweep_report(out, slot, task) && is_sleeper)
		sweep_sleeper(out, slot, task);
	return 0;
}
