/* The live source: the BPF program, its clocks and its rings, and what it is told of processes. */
#pragma once

#include "collect/live/publisher.h"
#include "collect/live/ring.h"
#include "collect/live/scope.h"
#include "collect/live/ticker.h"

struct sampler {
	struct sampler_bpf *bpf;
	struct live_scope scope;
	struct tables tables;
	struct publisher publisher;
	struct ring ring;
	struct interpreters interpreters;

	struct ticker *tickers; /* one for each possible CPU */
	size_t cpu_count;
	uint64_t period;
	uint64_t period_since; /* or 0 */
	uint64_t earlier_period;
	bool enabled;
	uint64_t checked_at;
	int wake_fd; /* readable when something should be drained without waiting for a timer */
};

/* Makes itself the observer of `processes`. It starts disabled. Logs why it fails. */
int sampler_new(const struct sampler_options *options, struct processes *processes,
		struct sampler **ret);
void sampler_free(struct sampler *sampler);

/* Once it is disabled, one drain gives every sample that has been counted. */
int sampler_enable(struct sampler *sampler, bool enabled);
/* If it fails, the period stays. */
int sampler_set_period(struct sampler *sampler, uint64_t period);
/*
 * Whatever caused a sample that is given here, such as its exec, is given too: ahead of all
 * samples, if it was recorded before this call.
 */
void sampler_drain(struct sampler *sampler, uint64_t now, event_sink *sink, void *context);
/* While the caller is sure to drain soon, the ring of samples does not wake it. */
void sampler_set_polled(struct sampler *sampler, bool is_polled);
/* Whether side-band records wait that should have woken user space. */
bool sampler_has_sideband(const struct sampler *sampler);
/* Follows CPUs on and off line, and returns unused memory. Call it about once a second. */
void sampler_tick(struct sampler *sampler, uint64_t now, event_sink *sink, void *context);

/* What a sample that is still to be drained stands for. */
static inline uint64_t sampler_period_at(const struct sampler *sampler, uint64_t time)
{
	return time < sampler->period_since ? sampler->earlier_period : sampler->period;
}

struct sampler_counters sampler_count(const struct sampler *sampler);
