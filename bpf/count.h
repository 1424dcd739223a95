/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the counting probes share with user space. */
#pragma once

#include <linux/types.h>

/* What a probe was attached with. The path is /proc/self/fd/N, padded with NULs. */
struct probe_key {
	__u64 offset;
	char path[24];
};

/* For each probe, on each CPU. */
struct probe_counter {
	__u64 calls;
	__u64 strays;  /* calls by tasks out of scope, which pay for the probe all the same */
	__u64 address; /* at run time, of the latest call */
};
