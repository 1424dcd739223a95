/* Places whose names are being fetched together. Each set of names has one batch at a time. */
#pragma once

#include "host/image/parser.h"

struct batch {
	struct module *module; /* through which files are reached */
	struct names *names;
	uint64_t asked_at;
	void (*ask_for_more)(struct module *module);

	struct names *source; /* those names, or the ancestor that stands in for them */
	int error;	      /* why one does */
	unsigned awaited;     /* replies from the cache */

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
	/* Whether a place could have a better name for the profile that is about to be taken. */
	bool (*doubts)(const struct module *module, const struct name *name);
	/* Returns false if the module's places cannot be asked for yet; it then calls `ready`. */
	bool (*prepare)(struct module *module, void (*ready)(struct module *module));
	/* Whether a profile should wait, since the module may soon have other names. */
	bool (*is_awaited)(const struct module *module);
};

/* Takes the first places of the module's queue. `ask_for_more` follows a batch that was full. */
struct batch *batch_new(struct module *module, void (*ask_for_more)(struct module *module));
/* A question about the places that are left. */
struct parser_question batch_question(struct batch *batch,
				      void (*handler)(void *batch, struct parser_reply reply));
/* Answers the places that lie in these untrusted parts. Returns whether there were any. */
bool batch_take(struct batch *batch, struct reader parts);
/* The places that are left have been missed or, without an error, have no names. */
void batch_end(struct batch *batch, int error);
