/* What /proc/PID/status says of a thread. */
#pragma once

#include "base/macros.h"

struct proc_status {
	uid_t user; /* these two own the files that it makes */
	gid_t group;
	uint32_t inner_pid; /* as the process sees it */
	bool is_runnable;
	uint64_t switches;
};

int proc_status_read(uint32_t tid, struct proc_status *ret);
