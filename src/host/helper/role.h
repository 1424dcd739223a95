/* The kinds of helper process, and the loop that each one runs. */
#pragma once

#include "base/channel.h"
#include "base/reader.h"
#include "host/helper/protocol.h"

/* A helper is the pilotlight executable, run as `pilotlight HELPER_ARGUMENT ROLE`. */
#define HELPER_ARGUMENT "--helper"
#define HELPER_SOCKET STDIN_FILENO
/* The code of a helper's first message. Until then, it has touched no request. */
#define HELPER_READY 1
/* In the environment of a side lane's process (see helper.c). */
#define HELPER_ASIDE "PILOTLIGHT_HELPER_ASIDE"
#define MAX_REQUEST (4 * MIB)
/* Even after an upgrade has replaced the file, this is the build that we are running. */
#define OWN_EXECUTABLE "/proc/self/exe"

/* `file` is borrowed, and -1 if none came. Returns 0 or a negative errno. */
typedef int request_handler(struct reader *request, int file, struct message *reply);

struct role {
	const char *name;
	const char *program; /* if it is one of its own, which then adds the handlers */
	bool privileged;
	bool uses_network;  /* so a long silence is no stall */
	size_t pipeline;    /* requests that may be sent before their replies */
	size_t max_request; /* bytes; 0 for MAX_REQUEST */
	size_t max_reply;   /* bytes */
	uint64_t deadline;  /* for one request, however steadily it is worked on */
	uint64_t linger;    /* an idle helper is ended after this, which returns its memory */
	uint64_t patience;  /* without progress for so long, it has stalled; 0 for the usual */
	request_handler *handlers[REQUEST_TYPES];
};

/* Makes every file-system call on a profiled process, and parses no file. */
extern const struct role opener_role;
/* These two parse files. They are apart so that names never hold up a deferred stack. */
extern const struct role table_role;
extern const struct role name_role;
/* Parses the lists of code that the kernel and processes keep. */
extern const struct role list_role;
/* Reads the memory of VMs. Each user's have a process of their own. */
extern const struct role reader_role;
/* Reads and writes the cache. */
extern const struct role cache_role;
/* Downloads debug files. */
extern const struct role fetcher_role;

/* The main() of a helper, by its role or by the name of one that has no program. */
int helper_run(const struct role *role);
int helper_main(const char *role_name);
