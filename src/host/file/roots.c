#include "host/file/roots.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"

#define KEEP_TIME (2 * SECOND)

static struct root {
	uint64_t used_at; /* 0 if this entry is free */
	uint64_t mount;
	uint64_t inode;
	int fd;
} roots[MAX_ROOTS];

static void forget(struct root *root)
{
	if (root->used_at)
		close(root->fd);
	root->used_at = 0;
}

int roots_keep(uint32_t tid)
{
	uint64_t now = clock_now();
	struct root *chosen = &roots[0];
	struct statx status;
	char path[32];

	for (size_t i = 0; i < MAX_ROOTS; i++)
		if (roots[i].used_at + KEEP_TIME < now)
			forget(&roots[i]);
	snprintf(path, sizeof(path), "/proc/%u/root", tid);

	CLEANUP(closep) int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
			    &status) < 0)
		return last_error();

	for (struct root *root = roots; root < roots + MAX_ROOTS; root++) {
		if (root->used_at && root->mount == status.stx_mnt_id &&
		    root->inode == status.stx_ino) {
			chosen = root;
			break;
		}
		if (root->used_at < chosen->used_at)
			chosen = root;
	}
	forget(chosen);
	*chosen = (struct root){ now, status.stx_mnt_id, status.stx_ino, take_fd(&fd) };
	return chosen->fd;
}

int roots_at(size_t index)
{
	return roots[index].used_at ? roots[index].fd : -1;
}

int open_in_root(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	return fd < 0 ? last_error() : fd;
}
