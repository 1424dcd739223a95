/* What the kernel side is told of interpreters, besides what is published with each process. */
#pragma once

#include "collect/live/program.h"
#include "collect/live/shared_array.h"
#include "host/image/descriptions.h"
#include "host/process/process.h"

struct interpreters {
	struct processes *processes;
	struct descriptions descriptions;
	struct shared_array described;
	int executables; /* these two are maps */
	int native_programs;
};

/* Has the processes look for the interpreters that the program was loaded for. Must not move. */
int interpreters_init(struct interpreters *interpreters, const struct sampler_bpf *bpf,
		      struct processes *processes);
/* Accepts a zeroed one. */
void interpreters_release(struct interpreters *interpreters);

/* If the process has no interpreter, spares other runs of its program the guess. */
void interpreters_rule_out(struct interpreters *interpreters, struct process *process,
			   const struct chain_head *head);
/* Lets the first samples of an executable's other runs go by this run's interpreter. */
void interpreters_learn(struct interpreters *interpreters, const struct process *process,
			const struct chain_head *head);
