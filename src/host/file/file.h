/*
 * A file: a path, an identity, and a way to get it to a worker. It is held for a few seconds after
 * it is mapped, since a short-lived program may be deleted before its first sample is even read. A
 * held file pins its disk space, so after that it is opened again whenever it is needed.
 */
#pragma once

#include "base/list.h"
#include "host/file/retry.h"
#include "host/file/source.h"

struct file;

/* What all files share. */
struct files {
	const struct file_source *source;
	const struct debug_folders *debug_folders;
	struct helper *opener;
	void (*last_chance)(struct file *file); /* before it is let go; it may still be borrowed */

	struct list held; /* oldest first */
	size_t held_count;
	uint64_t now; /* of the last tick. Every pause after a failure is counted by this clock */
};

/* It must last while it has borrowers or jobs. */
struct file {
	struct files *files;
	const char *path; /* borrowed */
	struct file_identity identity;
	enum open_source source;
	struct file_id id;
	struct recorded_id build_id; /* that a recording says it has */
	struct locator locator;	     /* the mapping that was sampled last */
	bool unreachable;	     /* a stand-in for a file that could not be opened */
	int error;		     /* why not */

	int envelope; /* or -1 */
	struct list held;
	uint64_t held_since;
	unsigned borrowers; /* while there are any, it is not let go */
	unsigned readers;   /* requests that are using the envelope */

	struct list jobs; /* waiting for the file to be opened again */
	struct retry reopening;
};

/* Asks the opener, unless the file's device is in quarantine (-EHOSTDOWN). */
int files_open(struct files *files, const struct open_request *request, const char *path,
	       reply_handler *handler, void *context);
void files_expire(struct files *files);

/* Takes over an envelope of the file. With -1, one that is held already is held for longer. */
void file_hold(struct file *file, int envelope);
void file_let_go(struct file *file);

struct file_question {
	struct helper *worker;
	enum request_type type;
	struct buffer body;
	bool try_without_file; /* the worker may have kept what it needs */
	reply_handler *handler;
	void *context;
};

/*
 * As helper_ask, with the file, and with a second try if the worker dies. If the file cannot be
 * had, the error is the opener's: -ENOENT if it is gone, and -EACCES if we were denied.
 */
int file_ask(struct file *file, struct file_question *question);
