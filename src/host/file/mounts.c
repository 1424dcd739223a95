#include "host/file/mounts.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "base/clock.h"

#define MAX_CLONES 64
#define KEEP_TIME SECOND

/* To be rid of a clone costs a grace period of RCU, so a file that is run often shares one. */
static struct clone {
	uint64_t made_at; /* 0 if this entry is free */
	struct mount_place of;
	int fd;
} clones[MAX_CLONES];

int mount_place_of(int fd, struct mount_place *ret)
{
	const int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
	struct statx status = { 0 };

	if (statx(fd, "", flags, STATX_INO | STATX_MNT_ID, &status) < 0 && errno != EACCES)
		return last_error();
	*ret = (struct mount_place){ status.stx_mnt_id,
				     makedev(status.stx_dev_major, status.stx_dev_minor),
				     status.stx_ino };
	return 0;
}

int mount_namespace_open(uint32_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/ns/mnt", tid);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? last_error() : fd;
}

/* What setns(2) takes from a process. */
static struct {
	int namespace, root, folder;
} home = { -1, -1, -1 };

static bool remember_home(void)
{
	if (home.root < 0)
		home.root = open("/", O_PATH | O_CLOEXEC);
	if (home.folder < 0)
		home.folder = open("/proc/self/cwd", O_PATH | O_CLOEXEC);
	if (home.namespace < 0)
		home.namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	return home.root >= 0 && home.folder >= 0 && home.namespace >= 0;
}

static bool is_at_home_root(void)
{
	struct mount_place now, before;

	return mount_place_of(AT_FDCWD, &now) == 0 && mount_place_of(home.root, &before) == 0 &&
	       mount_places_equal(&now, &before);
}

/* To stay would let a profiled process decide what our paths mean. */
static void return_home(void)
{
	if (setns(home.namespace, CLONE_NEWNS) < 0 ||
	    (!is_at_home_root() && (fchdir(home.root) < 0 || chroot(".") < 0)) ||
	    (fchdir(home.folder) < 0 && errno != EACCES))
		_exit(EXIT_FAILURE);
}

/* A mount can be cloned only from inside its namespace. On success, *fd is closed without delay. */
static int clone_in(int namespace, int *fd, unsigned flags)
{
	if (namespace >= 0 && (!remember_home() || setns(namespace, CLONE_NEWNS) < 0))
		return last_error();

	int tree = open_tree(*fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | flags);

	if (tree < 0)
		tree = last_error();
	else
		closep(fd);
	if (namespace >= 0)
		return_home();
	return tree;
}

static int clone_anywhere(int namespace, int *fd, unsigned flags)
{
	int tree = clone_in(OUR_NAMESPACE, fd, flags);

	if (tree == -EINVAL && namespace >= 0)
		tree = clone_in(namespace, fd, flags);
	if (tree != -EINVAL)
		return tree;

	/* A process keeps what it mapped before it left the host's namespace. */
	CLEANUP(closep) int hosts = mount_namespace_open(1);

	return hosts < 0 ? tree : clone_in(hosts, fd, flags);
}

/*
 * While open_tree's own descriptor is open, the clone is a peer of a shared mount, and whatever is
 * mounted or unmounted there reaches it too. So another descriptor takes its place.
 */
static int make_private(int cloned)
{
	CLEANUP(closep) int tree = cloned;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", tree);

	int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? last_error() : fd;
}

int mount_detach_tree(int found, int namespace)
{
	int tree = found < 0 ? found : clone_anywhere(namespace, &found, AT_RECURSIVE);

	return tree < 0 ? found : make_private(tree);
}

static int duplicate(int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	return copy < 0 ? last_error() : copy;
}

static void forget(struct clone *clone)
{
	if (clone->made_at)
		close(clone->fd);
	clone->made_at = 0;
}

/* Returns the oldest entry, which is then free. */
static struct clone *make_room(uint64_t now)
{
	struct clone *oldest = clones;

	for (struct clone *clone = clones; clone < clones + MAX_CLONES; clone++) {
		if (clone->made_at + KEEP_TIME < now)
			forget(clone);
		if (clone->made_at < oldest->made_at)
			oldest = clone;
	}
	forget(oldest);
	return oldest;
}

int mount_detach(int found, int namespace)
{
	uint64_t now = clock_now();
	struct mount_place place;

	if (found < 0 || mount_place_of(found, &place) < 0)
		return found;
	for (struct clone *clone = clones; clone < clones + MAX_CLONES; clone++)
		if (clone->made_at + KEEP_TIME > now && mount_places_equal(&clone->of, &place)) {
			close(found);
			return duplicate(clone->fd);
		}

	int tree = clone_anywhere(namespace, &found, 0);

	if (tree < 0)
		return found;

	int fd = make_private(tree);

	if (fd < 0)
		return fd;
	*make_room(now) = (struct clone){ now, place, fd };
	return duplicate(fd);
}
