/* Places whose names are being fetched together. Each set of names has one batch at a time. */
#pragma once

#include "host/image/parser.h"

#define MAX_BATCH 4096

struct batch {
	struct module *module; /* through which files are reached */
	struct names *names;
	uint64_t asked_at;
	void (*ask_for_more)(struct module *module);

	struct names *source; /* those names, or the ancestor that stands in for them */
	int error;	      /* why one does */
	size_t all_parts;     /* how many there are, if the worker has been asked for them all */

	size_t left;
	size_t count;
	struct batch_item {
		uint64_t place;
		uint32_t number;
		bool is_answered;
	} items[]; /* in order of place */
};

/* What gets the input of the runtimes with one origin. Only `ask` is required. */
struct supplier {
	/* Sees to it that the batch is answered and ended. */
	void (*ask)(struct batch *batch);
	/* Whether a place will get the same name later, even if its code has gone by then. */
	bool (*can_wait)(const struct module *module, uint64_t place);
	/* Whether a place could have a better name for the profile that is about to be taken. */
	bool (*doubts)(const struct module *module, const struct name *name);
	/* Returns false if the module's places cannot be asked for yet; it then calls `ready`. */
	bool (*prepare)(struct module *module, void (*ready)(struct module *module));
	/* Whether a profile should wait, since the module may soon have other names. */
	bool (*is_awaited)(const struct module *module);
};

/* Takes the first places of the module's queue. `ask_for_more` follows a batch that was full. */
struct batch *batch_new(struct module *module, void (*ask_for_more)(struct module *module));
/* The places that are left, and a question about them. */
struct buffer batch_places(const struct batch *batch);
struct parser_question batch_question(struct batch *batch,
				      void (*handler)(void *batch, struct parser_reply reply));
/* Answers the places that lie in these untrusted parts. Returns whether there were any. */
bool batch_take(struct batch *batch, struct reader parts);
/* The places that are left have been missed or, without an error, have no names. */
void batch_end(struct batch *batch, int error);
