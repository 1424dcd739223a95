/* How far uploads have got, kept in the daemon's folder. docs/uploads.md gives the format. */
#pragma once

#include "base/net_messages.h"

#define CURSOR_NAME ".upload-cursor"

/* Times are those in the names of windows. */
struct upload_cursor {
	uint64_t done;			 /* the last window that needs no more sending */
	uint64_t batch_end;		 /* the last of the windows that are partly sent, or 0 */
	struct upload_progress progress; /* with those */
};

/* A folder without one gives a zeroed cursor. -EBADMSG is a damaged one, or another version's. */
int upload_cursor_load(const char *folder, struct upload_cursor *ret);
int upload_cursor_save(const char *folder, const struct upload_cursor *cursor);
