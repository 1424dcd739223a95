// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs at the first instruction of each probed function. Only one of the two programs is loaded. */
#include "count.h"
#include "scope.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct trace_uprobe {
	char *filename;
	unsigned long offset;
};
struct uprobe_dispatch_data {
	struct trace_uprobe *tu;
};
#pragma clang attribute pop

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__type(key, __u32);
	__type(value, struct probe_counter);
} counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct probe_key);
	__type(value, __u32);
} numbers SEC(".maps");

INLINE int count_call(const bpf_user_pt_regs_t *registers, __u32 number)
{
	struct probe_counter *counter = bpf_map_lookup_elem(&counters, &number);
	struct task_struct *task = current_task();
	__u32 pid = task_id(BPF_CORE_READ(task, group_leader));

	if (!counter)
		return 0;
	/* Atomic, since a probe can be preempted by another on the same CPU. */
	if (pid && in_scope(task, pid)) {
		ATOMIC_ADD(&counter->calls, 1);
		counter->address = registers_pc(registers);
	} else {
		ATOMIC_ADD(&counter->strays, 1);
	}
	return 0;
}

/* For probes attached many at once (Linux 6.6), each with its number as a cookie. */
SEC("uprobe")
int on_linked_call(bpf_user_pt_regs_t *registers)
{
	return count_call(registers, bpf_get_attach_cookie(registers));
}

/* For probes that are perf events. Those had no cookies before 5.15, so ask which one this is. */
SEC("uprobe")
int on_event_call(bpf_user_pt_regs_t *registers)
{
	struct task_struct *task = current_task();
	struct uprobe_dispatch_data *dispatch = (void *)BPF_CORE_READ(task, utask, vaddr);
	struct trace_uprobe *probe = BPF_CORE_READ(dispatch, tu);
	struct probe_key key = { .offset = BPF_CORE_READ(probe, offset) };

	bpf_probe_read_kernel_str(key.path, sizeof(key.path), BPF_CORE_READ(probe, filename));

	const __u32 *number = bpf_map_lookup_elem(&numbers, &key);

	return number ? count_call(registers, *number) : 0;
}
