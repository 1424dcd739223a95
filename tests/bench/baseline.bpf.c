/* The least that a frame-pointer profiler does with a tick: test the scope, walk, and send. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "baseline.h"

#define STACK_BYTES (BASELINE_MAX_FRAMES * sizeof(__u64))

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The process in scope, as the loader's pid namespace numbers it; 0 for all of that namespace. */
const volatile __u64 scope[3] = { 0 }; /* the namespace's device and inode, and the pid */

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct baseline_sample);
} scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 8 << 20);
} samples SEC(".maps");

SEC("perf_event")
int on_sample(void *context)
{
	struct bpf_pidns_info task;
	struct baseline_sample *sample;
	__u32 zero = 0;
	__u64 kernel_bytes;
	__u64 user_bytes;

	if (bpf_get_ns_current_pid_tgid(scope[0], scope[1], &task, sizeof(task)) ||
	    (scope[2] && task.tgid != scope[2]))
		return 0;
	sample = bpf_map_lookup_elem(&scratch, &zero);
	if (!sample)
		return 0;

	kernel_bytes = bpf_get_stack(context, sample->addresses, STACK_BYTES, 0);
	if (kernel_bytes > STACK_BYTES)
		return 0;
	user_bytes = bpf_get_stack(context, (char *)sample->addresses + kernel_bytes, STACK_BYTES,
				   BPF_F_USER_STACK);
	if (user_bytes > STACK_BYTES)
		return 0;

	sample->time = bpf_ktime_get_ns();
	sample->pid_tgid = (__u64)task.tgid << 32 | task.pid;
	sample->kernel_frames = kernel_bytes / sizeof(__u64);
	sample->user_frames = user_bytes / sizeof(__u64);
	bpf_ringbuf_output(&samples, sample,
			   offsetof(struct baseline_sample, addresses) + kernel_bytes + user_bytes,
			   BPF_RB_NO_WAKEUP);
	return 0;
}

/* The floor: what a tick costs before a profiler has done anything. */
SEC("perf_event")
int on_nothing(void *context)
{
	(void)context;
	return 0;
}
