/* The loaded BPF object. */
#pragma once

#include "base/clock.h"
#include "bpf/waits.h"
#include "collect/live/options.h"
#include "collect/live/shared_array.h"

#include "sampler.skel.h"

#define MAX_SLOTS 16384

/* Tables and processes are each evicted in rounds, no closer than this. */
#define EVICTION_INTERVAL (500 * MILLISECOND)

/* For libbpf_set_print(): what libbpf has to say is shown with --verbose. */
int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

/* Logs why it fails. Free the result with sampler_bpf__destroy. */
int program_load(const struct sampler_options *options, struct sampler_bpf **ret);
