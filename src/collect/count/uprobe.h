/* The kernel's two ways of attaching a BPF program to code in a file, for every process. */
#pragma once

#include <linux/bpf.h>

#include "binary/symbol/functions.h"

/* BPF_TRACE_UPROBE_MULTI, which Debian 12's headers and libbpf do not know. */
#define UPROBES_ATTACH_TYPE ((enum bpf_attach_type)48)

/* Whether the kernel has links of many uprobes. They are far quicker to set and to take out. */
bool uprobes_can_link(void);

/* These return the descriptor that holds the probes. A link's cookies start at `first_cookie`. */
int uprobes_link(int program, const char *path, const struct function_extent *functions,
		 size_t count, uint64_t first_cookie);
int uprobe_open_event(int program, const char *path, uint64_t offset);

/* Whether their error is about an instruction. 524 is the kernel's own ENOTSUPP. */
static inline bool uprobe_is_unsupported(int error)
{
#ifdef __aarch64__
	if (error == -EINVAL)
		return true;
#endif
	return error == -524 || error == -EOPNOTSUPP || error == -ENOEXEC;
}
