/*
 * Notices when /proc/kallsyms must be read again for a BPF program's sake. A new program takes the
 * addresses of an old one, so a stale name would look good. Programs are loaded all the time and
 * few are ever sampled, so only a sample in a new one counts.
 */
#pragma once

#include "base/array.h"
#include "runtime/interpreter.h"

typedef ARRAY(struct code_range) code_ranges;

bool code_ranges_hold(const code_ranges *ranges, uint64_t address);
/* Appends the functions of such programs, as far as this user may know. Returns 0 or -ENOMEM. */
int bpf_programs_loaded_since(uint64_t wall_time, code_ranges *functions);

/* Starts zeroed. Its owner frees the functions. */
struct bpf_programs {
	uint32_t version;
	uint32_t newest_id;
	code_ranges functions; /* loaded since the version changed */
	bool are_too_many;     /* to list */
};

/* Learns of the programs loaded since the last call. */
void bpf_programs_update(struct bpf_programs *programs);
/* Changes the version if this address of the kernel's is in one of them. */
void bpf_programs_sampled(struct bpf_programs *programs, uint64_t address);
