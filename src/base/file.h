/* Our own files: small ones read whole, and new ones that appear whole or not at all. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

/* Reads the start of a file such as a sysctl, as a string without its last newline. */
int file_read_line(const char *path, char *line, size_t size);
/* The integer in such a file, or `otherwise`. */
long file_read_number(const char *path, long otherwise);

/* Returns 0 once all of it is written, or a negative errno. */
int file_write_all(int fd, const void *data, size_t size);

/* As mkdir -p: `mode` is the last one's, and those above it get 0755. The umask limits both. */
int folder_make(const char *path, mode_t mode);

/* Starts the name of a file that is still being written. */
#define DRAFT_PREFIX ".pilotlight-draft-"

/* A file being written. A zeroed draft can be discarded. */
struct draft {
	FILE *stream;
	char *path;
	char *temporary; /* NULL for a device, a pipe or a link, which are written in place */
};

/* `mode` is limited by the umask. Root is refused another user's link. None of these log. */
int draft_open(struct draft *draft, const char *path, mode_t mode);
/* Makes the file durable, and gives it its name. The draft is left zeroed, whatever happens. */
int draft_commit(struct draft *draft);
void draft_discard(struct draft *draft);
/* Tests that draft_open would succeed, and changes nothing. */
int draft_check(const char *path);
