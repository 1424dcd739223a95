/*
 * Notices when /proc/kallsyms must be read again for a BPF program's sake. A new program takes the
 * addresses of an old one, so a stale name would look good. Programs are loaded all the time and
 * few are ever sampled, so only a sample in a new one counts.
 */
#pragma once

#include "base/macros.h"

#define MAX_NEW_BPF_FUNCTIONS 512

/* Starts zeroed. */
struct bpf_programs {
	uint32_t version;
	uint32_t newest_id;
	size_t count; /* of functions loaded since the version changed; more than fit, at worst */
	uint64_t starts[MAX_NEW_BPF_FUNCTIONS];
	uint32_t sizes[MAX_NEW_BPF_FUNCTIONS];
};

/* Learns of the programs loaded since the last call. */
void bpf_programs_update(struct bpf_programs *programs);
/* Changes the version if this address of the kernel's is in one of them. */
void bpf_programs_sampled(struct bpf_programs *programs, uint64_t address);
