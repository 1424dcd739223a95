/*
 * Goes through the candidates for a module's debug file: those that the opener finds, and then a
 * download. Only a worker can tell whether one is the file that is meant, and a build ID can be
 * forged. So outside the debug folders, a candidate must belong to the module's owner, to root or
 * to us.
 */
#pragma once

#include "host/image/module.h"

/* `error` is 0 for a candidate, and -ENOENT after the last. It may free the search. */
typedef void candidate_handler(void *context, int error);

struct debug_search {
	struct module *module;
	struct debug_link link;
	const char *origin;
	candidate_handler *handler;
	void *context;
	uint64_t passed; /* the paths that the opener has been through */
	unsigned offered;
	bool offered_download;

	/* The candidate. */
	int envelope;
	uint64_t device;
	struct digest signature;
	bool is_cached; /* the signature stands for its content in other processes too */
	char path[PATH_MAX];
};

/* The module and `origin`, the path of the file that has the link, must last. May give NULL. */
struct debug_search *debug_search_new(struct module *module, const struct buffer *link,
				      const char *origin, candidate_handler *handler,
				      void *context);
/* Calls the handler once, perhaps before it returns. */
void debug_search_next(struct debug_search *search);
void debug_search_free(struct debug_search *search);

/* The key of what comes of adding the candidate to something. */
static inline struct digest debug_search_key(const struct debug_search *search,
					     const struct digest *base)
{
	return digest_derive(base, "debug file", &search->signature, sizeof(search->signature));
}

/* The path of the file that has the link which these names want. */
static inline const char *module_link_origin(const struct module *module, const struct names *names)
{
	return names->parent ? names->path : module->path;
}
