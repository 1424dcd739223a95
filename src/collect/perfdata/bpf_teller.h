/* Tells the reader of a capture the BPF functions that samples lie in, and none of the others. */
#pragma once

#include "collect/perfdata/bpf_functions.h"
#include "collect/perfdata/writer.h"

struct bpf_teller {
	struct bpf_functions present;
	struct bpf_functions believed; /* by the reader */
	bool knows_all;		       /* that are present */
	uint64_t next_reading;	       /* of /proc/kallsyms, at the earliest */
};

/* Takes a tenth of a second. Events should begin soon after. */
void bpf_teller_init(struct bpf_teller *teller);
void bpf_teller_release(struct bpf_teller *teller);

/* Events of every type come to this, in order of time. */
void bpf_teller_hear(struct bpf_teller *teller, const struct event *event);
/* Writes what must come before a sample. */
void bpf_teller_tell(struct bpf_teller *teller, struct perf_writer *writer,
		     const struct event *sample);
