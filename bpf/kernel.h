/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Everything that depends on the running kernel, behind small accessors. The structs name only
 * the fields that are read, and libbpf finds their offsets in the kernel's BTF.
 */
#pragma once

#include <stdbool.h>

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "sampler.h"

/* With any stricter order, a newer clang emits an instruction that needs Linux 5.12. */
#define ATOMIC_ADD(pointer, amount) (void)__atomic_fetch_add(pointer, amount, __ATOMIC_RELAXED)

#define KERNEL_STACK_SIZE (16 << 10)

const volatile struct sampler_config config;

#include ARCH_KERNEL_H

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
	unsigned int inum;
};
struct pid_namespace {
	struct ns_common ns;
};
struct upid {
	int nr;
	struct pid_namespace *ns;
};
struct pid {
	unsigned int level;
	struct upid numbers[1];
};
struct kernfs_node {
	__u64 id;
};
struct cgroup_subsys_state {
	struct cgroup_subsys_state *parent;
};
struct cgroup {
	struct cgroup_subsys_state self; /* always first, so `parent` points at a cgroup too */
	struct kernfs_node *kn;
};
struct css_set {
	struct cgroup *dfl_cgrp;
};
struct mm_struct {
	unsigned long start_code;
	unsigned long start_stack;
	unsigned long arg_start;
	unsigned long arg_end;
	unsigned long exec_vm;
	struct file *exe_file;
	int mm_lock_seq; /* from Linux 6.4 */
};
struct mm_struct___6_14 {
	struct seqcount {
		unsigned int sequence;
	} mm_lock_seq;
};
struct inode {
	unsigned long i_ino;
	long long i_size;
	__u32 i_generation;
};
struct dentry {
	struct inode *d_inode;
};
struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};
struct file {
	struct path f_path;
	struct inode *f_inode;
};
struct fs_struct {
	struct path pwd;
};
struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	struct return_instance *next;
};
struct uprobe_task {
	struct return_instance *return_instances;
	unsigned long vaddr; /* while a handler runs, its struct uprobe_dispatch_data */
};
struct task_struct {
	void *stack;
	unsigned int flags;
	struct mm_struct *mm;
	unsigned in_execve : 1;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct fs_struct *fs;
	struct pid *thread_pid;
	__u64 start_time;
	char comm[COMM_SIZE];
	__u64 self_exec_id;
	struct css_set *cgroups;
	struct uprobe_task *utask;
	struct thread_struct thread;
};
#pragma clang attribute pop

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define MAX_PID_NAMESPACE_DEPTH 32

/* Where in a kernel stack the user registers lie. It varies, so user samples correct it. */
__u64 user_registers_offset = KERNEL_STACK_SIZE - SAVED_REGISTERS_SIZE;

INLINE struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

/*
 * A field of the current task, or of its process's first thread. A kernel that is new enough for
 * bpf_task_pt_regs also gives a pointer that can be followed without a helper.
 */
#define CURRENT(field)                                               \
	(config.has_task_pt_regs ? bpf_get_current_task_btf()->field \
				 : BPF_CORE_READ(current_task(), field))
#define LEADER(field)                                                              \
	(config.has_task_pt_regs ? bpf_get_current_task_btf()->group_leader->field \
				 : BPF_CORE_READ(current_task(), group_leader, field))

#define MM_FIELD(type, mm, field) \
	(config.has_task_pt_regs ? ((type *)(mm))->field : BPF_CORE_READ((type *)(mm), field))

INLINE struct space_stamp current_space_stamp(void)
{
	const void *mm = CURRENT(mm);
	struct space_stamp stamp = { .code_pages = MM_FIELD(struct mm_struct, mm, exec_vm) };

	if (bpf_core_field_exists(((struct mm_struct___6_14 *)0)->mm_lock_seq.sequence))
		stamp.changes = MM_FIELD(struct mm_struct___6_14, mm, mm_lock_seq.sequence);
	else if (bpf_core_field_exists(((struct mm_struct *)0)->mm_lock_seq))
		stamp.changes = MM_FIELD(struct mm_struct, mm, mm_lock_seq);
	return stamp;
}

INLINE void read_name(char *to, bool of_leader)
{
	if (!config.has_task_pt_regs) {
		struct task_struct *task = of_leader ? CURRENT(group_leader) : current_task();

		bpf_core_read(to, COMM_SIZE, &task->comm);
		return;
	}

	struct task_struct *task = bpf_get_current_task_btf();
	const __u64 *words = (const void *)(of_leader ? task->group_leader : task)->comm;

	((__u64 *)to)[0] = words[0];
	((__u64 *)to)[1] = words[1];
}

/* The profiler's pid namespace, unless that is the host's. Both are 0 until it has been met. */
__u64 own_namespace, own_namespace_level;

INLINE struct upid *number_at(const struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

__noinline int find_own_namespace(__u64 pid, __u32 deepest)
{
	for (__u32 level = 1; level <= MAX_PID_NAMESPACE_DEPTH && level <= deepest; level++) {
		struct upid *number = number_at((struct pid *)pid, level);
		struct pid_namespace *found = BPF_CORE_READ(number, ns);

		if (BPF_CORE_READ(found, ns.inum) != config.pid_namespace)
			continue;
		own_namespace = (__u64)found;
		own_namespace_level = level;
		return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* `deepest` is the pid's own level. */
INLINE __u32 number_in_own_namespace(const struct pid *pid, __u32 deepest)
{
	__u64 ours = own_namespace, level = own_namespace_level;
	struct upid *number = number_at(pid, level);

	if (!ours || !level)
		return find_own_namespace((__u64)pid, deepest);
	if (level > deepest || (__u64)BPF_CORE_READ(number, ns) != ours)
		return 0;
	return BPF_CORE_READ(number, nr);
}

/* A task's id in the profiler's pid namespace; 0 if it has none there. */
INLINE __u32 task_id(struct task_struct *task)
{
	if (config.in_host_namespace)
		return BPF_CORE_READ(task, pid);

	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	return number_in_own_namespace(pid, BPF_CORE_READ(pid, level));
}

/* The same, and quicker, for the current task or its first thread, outside the host's namespace. */
INLINE __u32 current_id(bool of_leader)
{
	if (!config.has_task_pt_regs)
		return task_id(of_leader ? CURRENT(group_leader) : current_task());

	struct task_struct *self = bpf_get_current_task_btf();
	struct task_struct *task = of_leader ? self->group_leader : self;
	__u32 deepest = task->thread_pid->level;

	/* A typed pointer allows no arithmetic, so it is read again as a number. */
	return deepest ? number_in_own_namespace(BPF_CORE_READ(task, thread_pid), deepest) : 0;
}

INLINE bool in_user_task(void)
{
	return !(CURRENT(flags) & PF_KTHREAD);
}

/* In exec, the registers belong to one program and the memory to another. */
INLINE bool task_has_user_stack(struct task_struct *task)
{
	return !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_EXITING)) &&
	       !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* Debugging kernels double the size of a stack, and none is smaller than a page. */
INLINE bool on_task_stack(struct task_struct *task, __u64 address)
{
	__u64 offset = address - (__u64)BPF_CORE_READ(task, stack);

	return offset < 2ULL * KERNEL_STACK_SIZE || offset < config.page_size;
}

/* Interrupts have stacks of their own, which tells their work from idleness. */
INLINE bool on_interrupt_stack(const struct bpf_perf_event_data *context, struct task_struct *task)
{
	return !on_task_stack(task, interrupted_sp(context));
}

/* In the kernel, the context's first word points at the registers that the tick interrupted. */
INLINE void learn_user_registers(struct bpf_perf_event_data *context, struct task_struct *task)
{
	__u64 registers = 0;

	if (config.has_task_pt_regs || !in_user_mode(context))
		return;
	bpf_probe_read_kernel(&registers, sizeof(registers), context);

	__u64 offset = registers - (__u64)BPF_CORE_READ(task, stack);

	if (offset != user_registers_offset && on_task_stack(task, registers))
		user_registers_offset = offset;
}

/* The user registers of the current task, which the kernel saved as it was entered. */
INLINE void read_saved_registers(bpf_user_pt_regs_t *ret)
{
	if (config.has_task_pt_regs)
		bpf_probe_read_kernel(ret, sizeof(*ret),
				      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	else
		bpf_probe_read_kernel(ret, sizeof(*ret),
				      BPF_CORE_READ(current_task(), stack) + user_registers_offset);
}

#define MAX_PROBED_CALLS 64 /* the kernel's own limit */

/* The calls under way that return probes wait for, innermost first; or NULL. */
INLINE struct return_instance *task_probed_calls(struct task_struct *task)
{
	struct uprobe_task *probed =
		bpf_core_field_exists(task->utask) ? BPF_CORE_READ(task, utask) : NULL;

	return probed ? BPF_CORE_READ(probed, return_instances) : NULL;
}

/* The stack pointer once it has returned. */
INLINE __u64 probed_call_sp(struct return_instance *call)
{
	return BPF_CORE_READ(call, stack) + CALL_PUSHES;
}

/* Where a thread's own stack began. libc puts the control block just above all but the first's. */
INLINE __u64 task_stack_root(struct task_struct *task)
{
	if (BPF_CORE_READ(task, group_leader) == task)
		return BPF_CORE_READ(task, mm, start_stack) + 8;
	return BPF_CORE_READ(task, thread.THREAD_POINTER);
}
