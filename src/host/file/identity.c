#include "host/file/identity.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"

struct file_identity file_identity_of(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return (struct file_identity){ status.st_dev, status.st_ino, status.st_size,
				       timespec_nanoseconds(status.st_mtim),
				       timespec_nanoseconds(status.st_ctim) };
}

/*
 * An overlay hides the type of what is below it, but passes this call on. Only file systems on
 * block devices answer it, and only root mounts those.
 */
static bool lies_on_disk(int fd)
{
	return ioctl(fd, FS_IOC_FIEMAP, &(struct fiemap){ .fm_length = 1 }) == 0;
}

/*
 * The local, writable file systems are those that know chattr's flags. The tools that make images
 * of them give files whole seconds, and often the same ones in every build.
 */
static bool has_kernels_times(const struct statx *status)
{
	return (status->stx_attributes_mask & STATX_ATTR_NODUMP) && status->stx_ctime.tv_nsec;
}

void file_identity_vouch(struct file_identity *identity, int fd)
{
	struct statfs system;
	struct statx status;

	if (fstatfs(fd, &system) < 0 || system.f_type == FUSE_SUPER_MAGIC ||
	    (system.f_type == OVERLAYFS_SUPER_MAGIC && !lies_on_disk(fd)) ||
	    statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status) < 0)
		return;
	identity->trust = has_kernels_times(&status) ? TRUST_TIMES : TRUST_OWNER;
	identity->writers.owner = status.stx_uid;
	if (status.stx_mode & S_IWOTH)
		identity->writers.others = 1;
	else if (status.stx_mode & S_IWGRP)
		identity->writers.others = status.stx_gid + 2;
}

struct digest file_signature(const struct file_identity *identity)
{
	struct file_identity anywhere = *identity;

	anywhere.device = 0;
	return digest_of(&anywhere, sizeof(anywhere));
}
