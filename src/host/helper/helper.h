/*
 * The daemon's end of a helper process. The process is started when there is work, ended when
 * there has been none for a while, and replaced if it dies or stalls. Only the request that it was
 * working on then fails, and a file system that stalls holds up only the requests for its own
 * files. Nothing here blocks.
 */
#pragma once

#include <systemd/sd-event.h>

#include "host/helper/quarantine.h"
#include "host/helper/role.h"

struct helper;

/*
 * Called once for each request, never from within helper_ask. It may take the reply's body and
 * descriptor. Besides the handler's own errors, the code may be -ETIMEDOUT, -EHOSTDOWN for a stall,
 * -EPIPE if the process died, or -ECANCELED from helper_close. -EMFILE and -EAGAIN say nothing of
 * the request: for some seconds, no process could be started or no descriptor passed.
 */
typedef void reply_handler(void *context, struct message *reply);

/* `executable` and `quarantine` are borrowed. */
int helper_new(sd_event *loop, const char *executable, const struct role *role,
	       struct quarantine *quarantine, struct helper **ret);
/* Cancels every request, and refuses new ones. */
void helper_close(struct helper *helper);
void helper_free(struct helper *helper);
/* Of all its processes, past and present. */
uint64_t helper_cpu_time(struct helper *helper);

/*
 * Asks for work on a file of `device`. Takes the body, even on failure. `envelope` is -1, or
 * borrowed until the reply. Fails with -ENOBUFS when the queue is full, and with -EHOSTDOWN while
 * the device is in quarantine.
 */
int helper_ask_on(struct helper *helper, uint64_t device, enum request_type type,
		  struct buffer *body, int envelope, reply_handler *handler, void *context);

static inline int helper_ask(struct helper *helper, enum request_type type, struct buffer *body,
			     int envelope, reply_handler *handler, void *context)
{
	return helper_ask_on(helper, NO_DEVICE, type, body, envelope, handler, context);
}
