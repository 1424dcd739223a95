/*
 * Counting calls with uprobes. Each is held by a descriptor and by nothing else, so the kernel
 * takes it out again however we end.
 */
#pragma once

#include "collect/count/calls.h"
#include "collect/live/options.h"

struct probes;

struct probe_totals {
	uint64_t calls;
	uint64_t strays; /* calls by processes out of scope, which were slowed all the same */
};

/* Borrows `calls`, and adds to it in the end. All of these log why they fail. */
int probes_new(struct calls *calls, struct probes **ret);
void probes_free(struct probes *probes);

/* Chooses the functions that match "BINARY:GLOB". A bare BINARY is also looked for in PATH. */
int probes_choose(struct probes *probes, const char *pattern);
size_t probes_count(const struct probes *probes);

/* Only the scope and the BTF of `options` matter. */
int probes_attach(struct probes *probes, const struct sampler_options *options);
/* As live_scope_has_pids. */
bool probes_have_pids(const struct probes *probes);
struct probe_totals probes_totals(const struct probes *probes);
/* Adds the counts to `calls`, and takes the probes out. */
int probes_collect(struct probes *probes);
