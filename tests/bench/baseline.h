/* What the frame-pointer profiler's two halves share. */
#pragma once

#include <linux/types.h>

#define BASELINE_MAX_FRAMES 127 /* the kernel's default perf_event_max_stack */

struct baseline_sample {
	__u64 time;
	__u64 pid_tgid;
	__u32 kernel_frames;
	__u32 user_frames;
	__u64 addresses[2 * BASELINE_MAX_FRAMES];
};
