/* Tells the reader of a capture the BPF functions that samples lie in, and none of the others. */
#pragma once

#include "collect/perfdata/bpf_functions.h"
#include "collect/perfdata/writer.h"

/* Starts zeroed. */
struct bpf_teller {
	struct bpf_functions present;
	struct bpf_functions believed; /* by the reader */
	bool knows_all;		       /* that are present */
	uint64_t next_reading;	       /* of /proc/kallsyms, at the earliest */
};

void bpf_teller_release(struct bpf_teller *teller);

/* Events of every type come to this, in order of time. */
void bpf_teller_hear(struct bpf_teller *teller, const struct event *event);
/* Writes what must come before a sample. */
void bpf_teller_tell(struct bpf_teller *teller, struct perf_writer *writer,
		     const struct event *sample);
