/* The BPF ring: turns its records into sample events, each with its copy of the stack. */
#pragma once

#include "base/buffer.h"
#include "collect/event/event.h"
#include "collect/live/interpreters.h"
#include "collect/live/program.h"

struct ring {
	struct ring_buffer *reader;
	size_t size;
	struct gathering *gatherings; /* one for each CPU */
	size_t cpu_count;
	uint64_t dropped;		   /* samples that we had no memory for */
	struct interpreters *interpreters; /* the owner sets it; it gets the descriptions */

	/* During a drain. */
	event_sink *sink;
	void *context;
	size_t bytes_left;
};

/* The ring must not move afterwards. */
int ring_init(struct ring *ring, const struct sampler_bpf *bpf, size_t cpu_count);
/* Accepts a zeroed one. */
void ring_release(struct ring *ring);
/* Takes one record that has come by another way. */
void ring_take(struct ring *ring, void *record, size_t size, event_sink *sink, void *context);
/* Takes everything that was there when it was called. */
void ring_drain(struct ring *ring, event_sink *sink, void *context);
