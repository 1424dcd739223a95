#include "collect/count/uprobe.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/file.h"

/* The part of union bpf_attr that BPF_LINK_CREATE reads, as of Linux 6.6. */
struct link_request {
	uint32_t program;
	uint32_t target;
	uint32_t attach_type;
	uint32_t flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t semaphores;
	uint64_t cookies;
	uint32_t count;
	uint32_t probe_flags;
};

int uprobes_link(int program, const char *path, const struct function_extent *functions,
		 size_t count, uint64_t first_cookie)
{
	CLEANUP(freep) uint64_t *offsets = calloc(count, sizeof(*offsets));
	CLEANUP(freep) uint64_t *cookies = calloc(count, sizeof(*cookies));

	if (!offsets || !cookies)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		offsets[i] = functions[i].offset;
		cookies[i] = first_cookie + i;
	}

	struct link_request request = { program,
					.attach_type = UPROBES_ATTACH_TYPE,
					.path = (uintptr_t)path,
					.offsets = (uintptr_t)offsets,
					.cookies = (uintptr_t)cookies,
					.count = count };
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

	return link < 0 ? last_error() : link;
}

/* Only a kernel that understands the request gets far enough to object that "/" is no file. */
bool uprobes_can_link(void)
{
	static const struct bpf_insn return_zero[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
						       { BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBES_ATTACH_TYPE);
	CLEANUP(closep)
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", return_zero,
				    ARRAY_SIZE(return_zero), &options);

	return program >= 0 &&
	       uprobes_link(program, "/", &(struct function_extent){ 0 }, 1, 0) == -EBADF;
}

int uprobe_open_event(int program, const char *path, uint64_t offset)
{
	long type = file_read_number("/sys/bus/event_source/devices/uprobe/type", -1);
	struct perf_event_attr attributes = { .type = type,
					      .size = sizeof(attributes),
					      .uprobe_path = (uintptr_t)path,
					      .probe_offset = offset };

	if (type < 0)
		return -ENOSYS;

	/* An event must name a CPU, but its program runs on all of them. */
	CLEANUP(closep)
	int event = (int)syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1,
				 PERF_FLAG_FD_CLOEXEC);

	if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program) < 0)
		return last_error();
	return take_fd(&event);
}
