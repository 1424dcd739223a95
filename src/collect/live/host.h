/* Whether this host lets us sample, and if not, what to do about it. */
#pragma once

#include "collect/live/options.h"

struct host_check {
	const char *subject;
	bool fatal; /* otherwise a failure only makes profiles poorer */
	/* NULL if all is well; otherwise the cause and the remedy, in one line. */
	const char *(*problem)(const struct sampler_options *options);
	bool only_checked; /* by `check`: many recordings lose nothing by it */
};

/* Ends with a zeroed one. */
extern const struct host_check host_checks[];

/* Logs the first fatal problem, and fails. */
int host_require(const struct sampler_options *options);
/* Logs the others. */
void host_warn(const struct sampler_options *options);

bool host_has_btf(void);

/* Whether a kernel, by its `uname -r` and `uname -v`, can lock up when BPF reads user memory. */
bool kernel_locks_up(const char *release, const char *version);

/* The inode number of our pid namespace, and that of the host's. */
uint32_t host_pid_namespace(void);
#define INITIAL_PID_NAMESPACE 0xeffffffcU
