#include "host/file/roots.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"

#define KEEP_TIME (2 * SECOND)

static struct root roots[MAX_ROOTS];

static void forget(struct root *root)
{
	if (root->used_at)
		close(root->fd);
	free(root->chroot);
	*root = (struct root){ 0 };
}

static uint64_t namespace_of(uint32_t tid)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/ns/mnt", tid);
	return stat(path, &status) < 0 ? 0 : status.st_ino;
}

/* Takes the descriptor. The top of a namespace is never unmounted, but a chroot's mount is. */
static int fill(struct root *root, uint32_t tid, int fd)
{
	char link[32], top[PATH_MAX] = "";
	uint64_t namespace = namespace_of(tid);

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, top, sizeof(top) - 1) > 1) {
		CLEANUP(closep) int inside = mount_namespace_open(tid);

		fd = mount_detach_tree(fd, inside);
		if (fd < 0)
			return fd;
		root->chroot = strdup(top);
	}
	root->fd = fd;
	root->namespace = namespace == namespace_of(getpid()) ? 0 : namespace;
	root->resident = tid;
	root->kept_at = root->used_at = clock_now();
	return 0;
}

int roots_keep(uint32_t tid, struct root **ret)
{
	uint64_t now = clock_now();
	struct root *oldest = roots;
	struct mount_place place;
	char path[32];

	/* A clone does not show later mounts, so it is made anew even if it is in use. */
	for (struct root *root = roots; root < roots + MAX_ROOTS; root++)
		if ((root->chroot ? root->kept_at : root->used_at) + KEEP_TIME < now)
			forget(root);
	snprintf(path, sizeof(path), "/proc/%u/root", tid);

	CLEANUP(closep) int fd = open(path, O_PATH | O_CLOEXEC);
	int r = fd < 0 ? last_error() : mount_place_of(fd, &place);

	if (r < 0)
		return r;
	for (struct root *root = roots; root < roots + MAX_ROOTS; root++) {
		if (root->used_at && mount_places_equal(&root->place, &place)) {
			root->used_at = now;
			root->resident = root->resident ?: tid;
			*ret = root;
			return 0;
		}
		if (root->used_at < oldest->used_at)
			oldest = root;
	}
	forget(oldest);
	oldest->place = place;
	r = fill(oldest, tid, take_fd(&fd));
	if (r == 0)
		*ret = oldest;
	return r;
}

struct root *roots_at(size_t index)
{
	return roots[index].used_at ? &roots[index] : NULL;
}

/* /proc lists low pids first, and those tend to stay. */
static uint32_t find_resident(uint64_t namespace)
{
	CLEANUP(closedirp) DIR *processes = opendir("/proc");

	for (struct dirent *entry; processes && (entry = readdir(processes));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);

		if (pid && namespace_of(pid) == namespace)
			return pid;
	}
	return 0;
}

static int open_namespace(struct root *root)
{
	if (!root->namespace)
		return OUR_NAMESPACE;
	if (root->resident && namespace_of(root->resident) != root->namespace)
		root->resident = find_resident(root->namespace);
	return root->resident ? mount_namespace_open(root->resident) : -ESRCH;
}

static int open_inside(int top, const char *path, uint64_t restrictions)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | restrictions,
	};
	int fd = (int)syscall(SYS_openat2, top, path, &how, sizeof(how));

	return fd < 0 ? last_error() : fd;
}

int root_open(struct root *root, const char *path)
{
	int fd = open_inside(root->fd, path, root->chroot ? 0 : RESOLVE_NO_XDEV);

	if (fd != -EXDEV)
		return fd;

	/* First, so that the mount is busy for as short a time as can be. */
	CLEANUP(closep) int namespace = open_namespace(root);

	return mount_detach(open_inside(root->fd, path, 0), namespace);
}

/* Whether it is on the top mount of a namespace that we know. */
static bool is_never_unmounted(int fd)
{
	struct mount_place place;

	if (mount_place_of(fd, &place) < 0 || !place.inode)
		return false;
	for (const struct root *root = roots; root < roots + MAX_ROOTS; root++)
		if (root->used_at && !root->chroot && root->place.mount == place.mount)
			return true;
	return false;
}

static int detach_if_needed(int found, int namespace)
{
	return found < 0 || is_never_unmounted(found) ? found : mount_detach(found, namespace);
}

int open_our_path(const char *path)
{
	int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? last_error() : detach_if_needed(fd, OUR_NAMESPACE);
}

int open_in_folder(const char *folder, const char *path)
{
	CLEANUP(closep) int top = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (top < 0)
		return last_error();

	int found = open_inside(top, path, 0);

	closep(&top);
	return detach_if_needed(found, OUR_NAMESPACE);
}

int root_open_mapping(uint32_t tid, uint64_t start, uint64_t end)
{
	/* First, since the thread may exit at any moment. */
	CLEANUP(closep) int namespace = mount_namespace_open(tid);
	char path[96];

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, start, end);

	int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? last_error() : detach_if_needed(fd, namespace);
}
