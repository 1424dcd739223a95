/*
 * The root directories of processes seen lately, so that a file in a container can be found by its
 * path after the process has gone. Runs in the opener. A kept root keeps its file system alive, so
 * there are few, and each is let go within seconds. None holds on to a mount namespace.
 */
#pragma once

#include "host/file/mounts.h"

#define MAX_ROOTS 64

struct root {
	int fd;
	struct mount_place place; /* as its process has it */
	char *chroot; /* its path, if it is not the top of its namespace. Then `fd` is a clone */

	uint64_t namespace; /* its inode; 0 if that is ours */
	uint32_t resident;  /* a thread that was in there; 0 if there is known to be none */
	uint64_t kept_at;
	uint64_t used_at; /* 0 if this entry is free */
};

/* Keeps a thread's root. What these give is borrowed until the next request. */
int roots_keep(uint32_t tid, struct root **ret);
/* Or NULL. `index` is below MAX_ROOTS. */
struct root *roots_at(size_t index);

/* These give O_PATH descriptors that keep no mount busy (see mounts.h), or a negative errno. */

/* Neither ".." nor a link can lead out of the root. */
int root_open(struct root *root, const char *path);
/* The same for a folder of our own that stands in for a root. */
int open_in_folder(const char *folder, const char *path);
int open_our_path(const char *path);
/* The file that a thread has mapped at exactly this range. */
int root_open_mapping(uint32_t tid, uint64_t start, uint64_t end);
