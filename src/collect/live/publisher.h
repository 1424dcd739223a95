/*
 * Which processes the kernel side knows. A process is published after its first sample, which
 * gives its key, and retracted as soon as its list could mislead. Without a publication its
 * samples are deferred, so neither a full map nor an eviction costs a stack.
 */
#pragma once

#include "collect/live/tables.h"
#include "host/process/process.h"

struct publisher {
	struct processes *processes;
	struct tables *tables;
	int map;
	int vms;	    /* the map */
	__u64 *retractions; /* by which each CPU knows that its copy may be stale */
	struct shared_array mappings;
	struct extents runs;
	ARRAY(struct published_mapping) draft;

	struct list publications;
	size_t count;
	size_t capacity;
	uint64_t next_round;
	uint64_t evictions;
};

int publisher_init(struct publisher *publisher, const struct sampler_bpf *bpf,
		   struct processes *processes, struct tables *tables);
/* Accepts a zeroed one. */
void publisher_release(struct publisher *publisher);

/*
 * Brings the kernel's view of a process up to date. That is cheap if it already is. The stamp is
 * zeroed, or of a moment up to which its mappings are known.
 */
void publisher_publish(struct publisher *publisher, struct process *process,
		       struct space_stamp stamp);
void publisher_retract(struct publisher *publisher, struct process *process);
