/*
 * Asks a name worker about some names. The worker may have forgotten them, or exited. Their files
 * are then found again, as the asking module sees them, and given to it one by one.
 */
#pragma once

#include "host/image/module.h"

struct parser_reply {
	int error;
	uint32_t flags;
	struct reader parts; /* untrusted, and borrowed */
};

struct parser_question {
	struct module *module; /* these two must last until the reply */
	struct names *names;
	struct buffer places; /* in order */
	bool is_ahead;	      /* no profile waits for them */
	uint32_t version;

	/* If set, an envelope to read in place of the module's own file; borrowed. */
	const int *list;
	uint64_t list_device;

	void (*handler)(void *context, struct parser_reply reply);
	void *context;
};

/* Takes the places. Calls the handler once, perhaps before it returns. The head is known by then.
 */
void parser_ask(struct parser_question *question);
/* Keeps the worker that parses images alive while it holds what was dear to read. */
void parser_tick(struct modules *registry, uint64_t now);

/* Takes an untrusted head, from a worker or the cache. An empty one is that of a useless file. */
bool names_take_head(struct names *names, struct module *module, struct reader head);

static inline struct digest names_head_key(const struct names *names)
{
	return digest_derive(&names->key, "head", NULL, 0);
}
