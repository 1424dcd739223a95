/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Times every wait of the threads in scope, and takes the stacks of some. A thread's memory is gone
 * by the time that it is back, so the choice is made before the wait, by the mean at its site. The
 * chance goes with the stack, and user space weighs by it: any chance will do, if it is kept to.
 *
 * This runs with the run queue locked. A switch that takes no stack reads no user memory.
 */
#pragma once

#include "lineage.h"
#include "wait_slot.h"

/* Each CPU has two budgets, of two walks a period each. A debt is counted in walks. */
#define MAX_FIRST_WALK_DEBT 256
#define MAX_EVICTION_DEBT 128 /* so a thread with countless sites leaves some for other threads */
#define FREE_WALK_DEBT 64
#define DEBT_A_HALVING 8

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_cpu);
} wait_cpus SEC(".maps");

INLINE __u64 walks_owed(__u64 paid_until, __u64 now)
{
	return paid_until > now ? 2 * (paid_until - now) / wait_control.period : 0;
}

INLINE void pay_for_walk(__u64 *paid_until, __u64 now)
{
	*paid_until = now + excess(*paid_until, now) + wait_control.period / 2;
}

/* Frees the site that has gone unused for longest, and returns it; or else 0. */
APART __u32 evict_site(struct wait_slot *slot, struct task_struct *task)
{
	__u64 greatest = 0;

	/* An age with its index below it, so that the verifier follows one number. */
	for (__u32 i = FIRST_TAGGED_SITE; i < WAIT_SITES; i++) {
		__u64 rank = (__u64)((__u32)slot->switches - slot->sites[i].used_at) << 8 | i;

		greatest += excess(rank, greatest);
		OPAQUE(greatest);
	}

	__u32 oldest = (__u8)greatest;

	if (!send_report(slot, task, REPORT_EVICTION, oldest, NULL))
		return 0;
	site_at(slot, oldest)->mean = 0;
	slot->walked &= ~(1U << oldest);
	slot->swept &= ~(1U << oldest);
	return oldest;
}

/* A new site gets an entry only if its first wait can be walked. */
INLINE __u32 choose_site(struct wait_slot *slot, struct task_struct *task, __u32 tag,
			 const struct wait_cpu *cpu, __u64 now)
{
	__u32 site = find_site(slot, tag);

	if (site && *tag_at(slot, site) == tag)
		return site;

	__u64 debt = walks_owed(cpu->first_walks_paid_until, now);

	if (!site && debt < MAX_EVICTION_DEBT)
		site = evict_site(slot, task);
	if (!site || debt >= MAX_FIRST_WALK_DEBT)
		return SITE_OTHER;
	*tag_at(slot, site) = tag;
	return site;
}

/* Tosses for the open wait. Returns the chance that it had, or 0 if it is not to be walked. */
INLINE __u32 choose_walk(struct wait_slot *slot, struct wait_cpu *cpu, __u64 now)
{
	if (!(slot->walked >> slot->site & 1) &&
	    walks_owed(cpu->first_walks_paid_until, now) < MAX_FIRST_WALK_DEBT) {
		pay_for_walk(&cpu->first_walks_paid_until, now);
		return WAIT_CERTAIN;
	}

	__u64 period = wait_control.period, mean = site_at(slot, slot->site)->mean ?: period;
	__u64 halvings =
		excess(walks_owed(cpu->walks_paid_until, now), FREE_WALK_DEBT) / DEBT_A_HALVING;
	__u32 chance = least(mean, period) * WAIT_CERTAIN / period >> least(halvings, 32) ?: 1;

	/* The clock's nanoseconds are random enough, and cost no call. */
	if (mix(mix(slot->id, now), slot->switches) % WAIT_CERTAIN >= chance)
		return 0;
	pay_for_walk(&cpu->walks_paid_until, now);
	return chance;
}

/* The slot of the outgoing thread, which is made if need be; or NULL. */
INLINE struct wait_slot *leaving_slot(struct task_struct *task, __u64 now, __u64 *queued)
{
	struct wait_slot *slot = slot_of(task);

	if (slot && slot->is_waiting)
		end_unseen_wait(slot, task, now);
	if (slot && slot->exec_id == task->self_exec_id)
		return slot;
	if (slot)
		slot_end(slot, task, now);
	else if (is_newborn(task, 1))
		*queued = task_queued_before(task) * wait_control.weight; /* before it first ran */
	if (!waits_are_wanted(task))
		return NULL;
	slot_begin(task);
	return slot_of(task);
}

/* Returns true if the wait is to be walked, and has then set the CPU's mark. */
INLINE bool switch_out(struct task_struct *task, bool is_preempted, struct wait_cpu *cpu, __u64 now)
{
	if (task->flags & PF_KTHREAD)
		return false;

	__u64 queued = 0;
	struct wait_slot *slot = leaving_slot(task, now, &queued);

	if (!slot)
		return false;

	__u32 state = is_preempted ? WAIT_RUNNABLE : task_wait_state(task), site = SITE_PREEMPTED;

	if (state == WAIT_BLOCKED || state == WAIT_DISK)
		site = choose_site(slot, task, task_site_tag(task, (void *)cpu->registers), cpu,
				   now);
	site_at(slot, site)->times[WAIT_RUNNABLE] += queued;
	slot->epoch = wait_control.epoch;
	begin_wait(slot, task, state, site, now);

	__u32 chance = state == WAIT_UNCOUNTED ? 0 : choose_walk(slot, cpu, now);

	if (!chance)
		return false;
	cpu->mark = (struct wait_mark){ slot->id, slot->switches, chance, site, false, 0 };
	if (waits_are_wanted(task))
		return true;
	if (!(task->flags & PF_EXITING))
		slot_end(slot, task, now);
	return false;
}

INLINE void switch_in(struct task_struct *task, struct wait_cpu *cpu, __u64 now)
{
	struct wait_slot *slot = task->flags & PF_KTHREAD ? NULL : slot_of(task);

	if (!slot)
		return;
	if (slot->epoch != wait_control.epoch) {
		slot->epoch = wait_control.epoch;
		catch_up(slot, task, wait_control.base, (void *)cpu->registers);
	}
	if (slot->is_waiting)
		end_wait(slot, task, now, WAIT_ENDS);
}

/* As switch_out(). Where returns are guarded against speculation, each call adds a twentieth. */
APART bool time_switch(struct task_struct *from, bool is_preempted, struct task_struct *to)
{
	struct wait_cpu *cpu = element(&wait_cpus, 0);
	__u64 now = wait_clock();

	if (!cpu)
		return false;
	cpu->switches++;
	switch_in(to, cpu, now);
	return switch_out(from, is_preempted, cpu, now);
}

INLINE void sample_wait_mark(struct cpu_state *state, const struct wait_mark *mark)
{
	__u64 *section = section_room(state, WAIT_MARK_WORDS);

	if (section) {
		*(struct wait_mark *)(section + 1) = *mark;
		section_end(state, SECTION_WAIT, WAIT_MARK_WORDS);
	}
}

/* Returns false if the task has no user stack. */
APART bool begin_wait_sample(struct cpu_state *state, __u32 cpu, void *context)
{
	const struct wait_cpu *own = element(&wait_cpus, 0);

	identify_task(state);
	sample_begin(state, cpu);
	if (own)
		sample_wait_mark(state, &own->mark);
	sample_kernel_stack(state, context);
	return sample_saved_registers(state);
}

APART int follow_wait(struct task_struct *task)
{
	struct wait_slot *slot = slot_of(task);

	if (slot) {
		slot->walked |= 1U << slot->site;
		slot->round = wait_control.sweep.round;
		slot->followed = slot->switches;
	}
	return 0;
}

/* The arguments are whether the task was preempted, that task, and the next. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	if (!wait_control.is_attached ||
	    !time_switch((struct task_struct *)arguments[1], (__u8)arguments[0],
			 (struct task_struct *)arguments[2]))
		return 0;

	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_state *state = element(&cpu_states, cpu);

	if (!state)
		return 0;

	enum stop stop = begin_wait_sample(state, cpu, arguments) ? sample_user_stack(state)
								  : STOP_KERNEL_ONLY;

	if (!state->sample.generation)
		sample_lineage(cpu);
	if (sample_send(cpu, stop))
		follow_wait((struct task_struct *)arguments[1]);
	return 0;
}

/* This stays attached while the hook is not. */
SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct wait_slot *slot = slot_of(task);

	if (!slot)
		return 0;

	__u64 now = wait_clock();

	end_unseen_wait(slot, task, now);
	slot_end(slot, task, now);
	return 0;
}
