/* The files that some paths stand for, in a range of time. Each of a daemon's is there once. */
#pragma once

#include "base/intern.h"
#include "query/when.h"
#include "store/folder.h"

struct source {
	char *path;
	bool in_folder; /* it was not named itself */
	/* For a file with a name of the daemon's; `home` is -1 for any other. */
	int home; /* a number for its folder */
	struct stored_file stored;
};

/* Starts zeroed. Release it once the files have been read: until then the daemon keeps them. */
struct catalogue {
	ARRAY(struct source) sources; /* snapshots last */
	bool has_folder;
	struct range available; /* the starts of the folders' windows, in range or not */

	ARRAY(struct listing) listings;
	struct intern homes;
	struct intern names;
};

/* Logs its failures. */
int catalogue_fill(struct catalogue *catalogue, char *const *paths, size_t count,
		   struct range range);
void catalogue_release(struct catalogue *catalogue);

static inline bool source_is(const struct source *source, enum stored_kind kind)
{
	return source->home >= 0 && source->stored.kind == kind;
}
