/*
 * The interpreters' functions, as the BPF program has described them. They outlive their processes.
 * Equal descriptions are kept once, and a frame's place is its function and its line, so forked
 * workers and restarts add up.
 *
 * With each new volume the kernel side describes everything again. The one before still serves the
 * samples that are on their way.
 */
#pragma once

#include "host/image/volume.h"

struct described_code {
	struct module *module;
	uint32_t function;
	uint32_t first_row;
	uint32_t row_count;
};

struct described_volume {
	struct volume names;
	struct intern contents;
	ARRAY(struct described_code) codes; /* for each of those */
	line_rows rows;
	struct intern fingerprints; /* each with its process */
	ARRAY(uint32_t) code_numbers;
};

/* A zeroed one is empty. */
struct descriptions {
	struct described_volume volumes[2]; /* the newer first */
	uint64_t *slots;		    /* the kernel's `described` array, borrowed; or NULL */
	bool was_used;			    /* since the last tick */
	uint64_t used_at;
};

/* Takes an untrusted description, with its pieces. One that is not sound is ignored. */
void descriptions_add(struct descriptions *all, struct modules *modules, const void *bytes,
		      size_t size, uint64_t time);
/* The module that a link lies in, borrowed. Without one, it is asked for again. */
struct module *descriptions_find(struct descriptions *all, uint64_t tgid,
				 const struct chain_link *link, uint64_t *ret_place);
void descriptions_tick(struct descriptions *all, uint64_t now);
void descriptions_release(struct descriptions *all);
