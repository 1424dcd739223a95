/*
 * The host that a recording was taken on, as far as it can be had here: where its files are, and
 * whose names its kernel gets. Nothing of this host's is used unless it is known to be the same.
 */
#pragma once

#include "collect/perfdata/kernel.h"
#include "collect/tally/pipeline.h"

struct recorded_host {
	const char *name; /* of the recording */
	struct recorded_files files;

	const struct perf_kernel *kernel;
	bool is_running;       /* that kernel is ours */
	uint64_t kernel_shift; /* from its addresses to those of the names that were found */
	bool sought_kallsyms;
	bool warned_of_kernel;
	struct intern warned_of; /* paths */
};

/* Borrows the strings. `root` may be NULL. */
void recorded_host_init(struct recorded_host *host, const char *name, const char *root);
void recorded_host_release(struct recorded_host *host);

/* Takes in what the recording says of its host, which is borrowed. Do it before any event. */
void recorded_host_begin(struct recorded_host *host, const struct perf_kernel *kernel,
			 struct pipeline *pipeline);
/* Moves a sample's kernel frames to where the kernel's names are, once those are found. */
void recorded_host_translate(struct recorded_host *host, struct modules *modules,
			     struct sample_event *sample);
/* Warns, once for each, of the files in a stack that could not be found. */
void recorded_host_check(struct recorded_host *host, const struct stack *stack);
