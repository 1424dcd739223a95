/*
 * Getting a module's file to a worker. A file is held for a few seconds after it is mapped, since
 * a short-lived program may be deleted before its first sample is even read. A held file pins its
 * mount and its disk space, so after that it is opened again whenever it is needed.
 */
#pragma once

#include "host/image/registry.h"

/* Takes over an envelope of the module's file. */
void module_file_hold(struct module *module, int envelope);
void module_files_expire(struct modules *registry, uint64_t now);
void module_file_release(struct module *module);

/* Asks the opener, unless the file's device is in quarantine (-EHOSTDOWN). */
int modules_open(struct modules *registry, const struct open_request *request, const char *path,
		 reply_handler *handler, void *context);

struct module_question {
	struct helper *worker;
	enum request_type type;
	struct buffer body;
	bool try_without_file; /* the worker may have kept what it needs */
	reply_handler *handler;
	void *context;
};

/*
 * As helper_ask, with the module's file, and with a second try if the worker dies. The module
 * lasts until the reply, whose code is -ENOENT if the file could not be had.
 */
int module_ask(struct module *module, struct module_question *question);

/* Whether asking again later is of any use. Other failures are the file's own. */
static inline bool module_failure_passes(int error)
{
	return error == -ENOENT || error == -ENOBUFS || error == -EMFILE || error == -ECANCELED ||
	       error == -EHOSTDOWN;
}
