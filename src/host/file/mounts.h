/*
 * An open file makes umount(8) of its mount fail. So what the opener finds is moved at once to a
 * clone of that mount, which belongs to no namespace and which nobody else can see. It is the same
 * inode of the same file system, so its identity stays.
 */
#pragma once

#include <sys/stat.h>

#include "base/macros.h"

#define OUR_NAMESPACE (-1)

/* Where a descriptor leads. This asks the file system nothing, so it cannot stall. */
struct mount_place {
	uint64_t mount;
	uint64_t device;
	uint64_t inode; /* 0 on a FUSE mount that keeps us out */
};

int mount_place_of(int fd, struct mount_place *ret);

static inline bool mount_places_equal(const struct mount_place *a, const struct mount_place *b)
{
	return a->inode && a->mount == b->mount && a->device == b->device && a->inode == b->inode;
}

/*
 * These take an O_PATH descriptor or an error, and give the like. `namespace` is a descriptor of
 * the mount namespace that it was found in. What cannot be cloned, such as a memfd or anything
 * without CAP_SYS_ADMIN, is given back as it came.
 */
int mount_detach(int found, int namespace);
/* With the mounts below a folder. */
int mount_detach_tree(int found, int namespace);

/* A descriptor of a thread's mount namespace, or a negative errno. */
int mount_namespace_open(uint32_t tid);
