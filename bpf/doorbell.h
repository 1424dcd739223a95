/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Perf records every fork, exec and mapping of code. Only a sample needs its process, so those
 * records wake nobody. The doorbell rings for the two things that cannot wait for the next drain:
 *
 *	a program that has not been run before, which may be deleted before its first sample is read
 *	a published process whose mappings may have changed, so that it is walked by the wrong rules
 */
#pragma once

#define FAMILIAR_PROGRAMS 1024
#define LONGEST_STREAK 2

/* Direct-mapped. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, FAMILIAR_PROGRAMS);
	__type(key, __u32);
	__type(value, __u64);
} familiar SEC(".maps");

/* Most changes are the allocator's, and some processes make them all the time. */
__u64 doorbell_rests_until;

/* Not inline: the record would add to the deepest chain of calls, which has no stack to spare. */
__noinline int ring_doorbell(__u32 pid, __u64 time)
{
	struct doorbell_record record = { { RECORD_DOORBELL, 0, time }, pid };

	return bpf_ringbuf_output(&ring, &record, sizeof(record), wake_if(true)) == 0;
}

/* For a task that has just run exec. A new container has new mounts, which may not outlast it. */
INLINE void ring_if_unfamiliar(struct task_struct *task, __u32 pid)
{
	struct file *file = BPF_CORE_READ(task, mm, exe_file);
	__u64 place = mix((__u64)BPF_CORE_READ(file, f_path.mnt), bpf_get_current_cgroup_id());
	__u64 key = mix(executable_key(file), place);
	__u64 *slot = element(&familiar, key % FAMILIAR_PROGRAMS);

	if (slot && *slot != key && ring_doorbell(pid, bpf_ktime_get_ns()))
		*slot = key;
}

/* A process that never stops changing is its allocator's doing, and can wait for the next drain. */
INLINE bool is_restless(struct space_watch *watch, __u64 now)
{
	__u32 quiet_for = (__u32)(now >> 20) - watch->changed_at;

	if (quiet_for > 3 * config.doorbell_rest >> 20)
		watch->streak = 0;
	watch->changed_at = now >> 20;
	return watch->streak++ >= LONGEST_STREAK;
}

__noinline int consult_watch(__u32 cpu)
{
	struct cpu_state *state = element(&cpu_states, cpu);
	struct space_watch *watch = state ? element(&mappings, state->process.first - 1) : NULL;

	if (!watch || state->sample.header.time < doorbell_rests_until)
		return false;

	struct space_stamp stamp = current_space_stamp();
	__u64 now = state->sample.header.time;

	state->changes_seen = watch->stamp.changes;
	if (stamp.changes && stamp.changes == watch->stamp.changes)
		return false;

	bool code_differs = watch->stamp.code_pages && stamp.code_pages != watch->stamp.code_pages;

	if (code_differs) {
		watch->streak = 0;
	} else if (stamp.changes && is_restless(watch, now)) {
		watch->stamp = stamp;
		return false;
	}
	if (ring_doorbell(0, now))
		watch->stamp = stamp;
	doorbell_rests_until = now + config.doorbell_rest;
	return code_differs;
}

/* Returns true if it is certain that code has come or gone since the watch's stamp. */
INLINE bool ring_if_remapped(struct cpu_state *state)
{
	return (!state->changes_seen || state->changes_seen != current_space_stamp().changes) &&
	       consult_watch(state->cpu);
}
