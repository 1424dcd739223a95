/*
 * The interpreters' functions, as the BPF program has described them. They outlive their processes.
 * Equal descriptions are kept once, and a frame's place is its function and its line, so forked
 * workers and restarts add up.
 *
 * When a volume is full, old or unused, another is begun and the kernel side describes everything
 * again. The one before still serves the samples that are on their way. Names lie in the volume's
 * modules, and so last as long as any tally needs them.
 */
#pragma once

#include "host/image/module.h"
#include "runtime/interpreter.h"

struct described_code {
	struct module *module;
	uint32_t function;
	uint32_t first_row;
	uint32_t row_count;
};

struct volume {
	struct module *modules[LANGUAGES]; /* each a reference, or NULL */
	struct intern contents;
	ARRAY(struct described_code) codes; /* for each of those */
	line_rows rows;
	struct intern fingerprints; /* each with its process */
	ARRAY(uint32_t) code_numbers;
	uint64_t begun_at;
};

/* A zeroed one is empty. */
struct descriptions {
	struct volume volumes[2]; /* the newer first */
	uint64_t *slots;	  /* the kernel's `described` array, borrowed; or NULL */
	bool was_used;		  /* since the last tick */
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
