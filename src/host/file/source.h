/*
 * Where files come from: running processes, or the paths and build IDs of a recording. This is all
 * that differs between the two, and nothing above it asks which it has.
 */
#pragma once

#include "host/helper/helper.h"

#define MAX_DEBUG_FOLDERS 16

struct debug_folders {
	const char *paths[MAX_DEBUG_FOLDERS];
	size_t count; /* with none, DEBUG_DIRECTORY is searched */
};

struct file_source {
	/* Says what shows that a file is that of a mapping, which was made at `made_at` (or 0). */
	void (*expect)(const struct file_source *source, const struct mmap_event *mmap,
		       uint64_t made_at, struct open_request *request);
	/* Whether a look at a file still tells what it is at a later time. */
	bool (*look_lasts)(uint64_t looked_at, uint64_t time);
	/* Writes the body of a REQUEST_OPEN. */
	void (*write_open)(const struct file_source *source, struct open_request request,
			   const char *path, const struct debug_folders *folders,
			   struct buffer *body);
	/* Says in whose root debug files lie: it sets the process, or returns a folder. */
	const char *(*place_search)(const struct file_source *source, const struct locator *locator,
				    struct debug_request *request);
	/*
	 * Gives the handler the reply to a REQUEST_RUNTIME, perhaps at once. `born` is no later
	 * than the start of the process, or is when it was first heard of.
	 */
	void (*find_maker)(const struct file_source *source, struct helper *opener, uint32_t pid,
			   uint64_t born, reply_handler *handler, void *context);
};

extern const struct file_source live_files;

/* Where the files that a recording names are looked for, besides the debug folders. */
struct recorded_files {
	struct file_source source;
	const char *root;   /* or NULL */
	const char *cache;  /* perf's, which has files by build ID; or NULL */
	int tmp;	    /* an envelope of the recorded host's /tmp, or -1 */
	uint64_t ended;	    /* wall time: a file written since is not what was recorded. Or 0 */
	bool are_for_names; /* alone, so that a debug file can stand in for its program */
};

struct recorded_files recorded_files_under(const char *root);
