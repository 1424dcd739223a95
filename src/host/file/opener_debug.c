/*
 * Finds candidates for a debug file. The paths come from an untrusted file, so they are resolved in
 * the root of the process that mapped it. For a process with another root than ours, the only other
 * places that they can reach are inside the user's debug folders.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "binary/symbol/debug_link.h"
#include "host/file/opener.h"
#include "host/file/proc_maps.h"
#include "host/file/roots.h"

struct search {
	int root;	    /* or -1, for paths inside `folder` alone */
	const char *folder; /* in our root */
	uint64_t skip;
	uint64_t passed;
	int file;
	char path[PATH_MAX];
};

static bool is_same_file(int a, int b)
{
	struct stat first, second;

	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/* Files of these look regular, but reading one can take something away, or never end. */
static bool is_kernel_interface(int path_fd)
{
	struct statfs status;

	return fstatfs(path_fd, &status) < 0 || status.f_type == PROC_SUPER_MAGIC ||
	       status.f_type == SYSFS_MAGIC || status.f_type == DEBUGFS_MAGIC ||
	       status.f_type == TRACEFS_MAGIC;
}

static int open_in_folder(const char *folder, const char *path)
{
	const char *inside = text_after(path, folder);

	if (!inside || *inside != '/')
		return -ENOENT;
	if (!strstr(inside, "/.."))
		return open(path, O_PATH | O_CLOEXEC); /* links here are the user's own */

	CLEANUP(closep) int top = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return top < 0 ? -ENOENT : open_in_root(top, inside);
}

static int try_path(const char *path, void *context)
{
	struct search *search = context;

	if (search->passed++ < search->skip)
		return 0;

	CLEANUP(closep)
	int path_fd = search->root >= 0 ? open_in_root(search->root, path)
					: open_in_folder(search->folder, path);

	search->file = path_fd < 0 || is_kernel_interface(path_fd) ? -1 : proc_reopen(path_fd);
	if (search->file < 0)
		return 0;
	/* A path in the file is relative to where it lies, not to a link in .build-id. */
	if (!search->folder || !realpath(path, search->path))
		snprintf(search->path, sizeof(search->path), "%s", path);
	return 1;
}

static bool holds(int root, const char *path, uint64_t inode)
{
	CLEANUP(closep) int fd = root < 0 ? -1 : open_in_root(root, path);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode;
}

/* The process's root or, once it has gone, a known one that has the module's file. Borrowed. */
static int find_root(const struct debug_request *request, const char *module_path, int ours)
{
	int root = roots_keep(request->tid);

	if (root < 0)
		root = roots_keep(request->pid);
	if (root >= 0)
		return root;
	if (holds(ours, module_path, request->inode))
		return ours;
	for (size_t i = 0; i < MAX_ROOTS; i++)
		if (holds(roots_at(i), module_path, request->inode))
			return roots_at(i);
	return -1;
}

/* /proc shows the paths of a process in a chroot as we see them, and its records as it does. */
static const char *path_in_root(int root, const char *path)
{
	char link[32], top[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", root);

	const char *inside =
		readlink(link, top, sizeof(top) - 1) > 1 ? text_after(path, top) : NULL;

	return inside && *inside == '/' ? inside : path;
}

int opener_debug_file(struct reader *body, UNUSED int file, struct message *reply)
{
	CLEANUP(closep) int ours = open("/", O_PATH | O_CLOEXEC);
	struct debug_request request;
	struct debug_link link;

	reader_copy(body, &request, sizeof(request));
	reader_copy(body, &link, sizeof(link));

	CLEANUP(closep) int given_root = open(reader_string(body), O_PATH | O_CLOEXEC);
	const char *module_path = reader_string(body);
	int root = given_root >= 0 ? given_root : find_root(&request, module_path, ours);
	const char *origin = path_in_root(root, reader_string(body));
	struct search search = { .root = root, .skip = request.skip, .file = -1 };
	bool shares_root = is_same_file(root, ours);

	if (root >= 0 && !shares_root)
		debug_link_search(&link, origin, DEBUG_DIRECTORY, try_path, &search);
	search.root = shares_root ? root : -1;
	while (search.file < 0 && reader_left(body)) {
		char folder[PATH_MAX];
		const char *given = reader_string(body);

		search.folder = realpath(given, folder) ? folder : given;
		debug_link_search(&link, origin, search.folder, try_path, &search);
	}

	CLEANUP(closep) int found = search.file;
	struct stat status;

	if (found < 0 || fstat(found, &status) < 0)
		return -ENOENT;
	buffer_append(&reply->body, (uint64_t[]){ search.passed, status.st_dev },
		      2 * sizeof(uint64_t));
	buffer_append_string(&reply->body, search.path);
	reply->fd = envelope_seal(found);
	return MIN(reply->fd, 0);
}
