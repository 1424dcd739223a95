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
	/* Paths lie in the first of these that is set. */
	const char *given_root;
	struct root *root;
	const char *folder; /* in our root */
	uint64_t skip;
	uint64_t passed;
	int file; /* or a negative errno */
	char path[PATH_MAX];
	bool is_chosen;
};

/* Files of these look regular, but reading one can take something away, or never end. */
static bool is_kernel_interface(int path_fd)
{
	struct statfs status;

	return fstatfs(path_fd, &status) < 0 || status.f_type == PROC_SUPER_MAGIC ||
	       status.f_type == SYSFS_MAGIC || status.f_type == DEBUGFS_MAGIC ||
	       status.f_type == TRACEFS_MAGIC;
}

static int open_in_debug_folder(const char *folder, const char *path)
{
	const char *inside = text_after(path, folder);

	if (!inside || *inside != '/')
		return -ENOENT;
	/* Links here are the user's own. */
	return strstr(inside, "/..") ? open_in_folder(folder, inside) : open_our_path(path);
}

static int open_candidate(const struct search *search, const char *path)
{
	CLEANUP(closep) int path_fd = -1;

	if (search->given_root)
		path_fd = open_in_folder(search->given_root, path);
	else if (search->root)
		path_fd = root_open(search->root, path);
	else
		path_fd = open_in_debug_folder(search->folder, path);
	if (path_fd < 0)
		return path_fd;
	return is_kernel_interface(path_fd) ? -ENOENT : proc_reopen(path_fd);
}

static bool is_over(const struct search *search)
{
	return search->file >= 0 || is_shortage(search->file);
}

static bool is_in_folder(const char *folder, const char *path)
{
	const char *inside = folder ? text_after(path, folder) : NULL;

	return inside && *inside == '/' && !strstr(inside, "/..");
}

static int try_path(const char *path, void *context)
{
	struct search *search = context;

	if (search->passed++ < search->skip)
		return 0;
	search->file = open_candidate(search, path);
	if (search->file < 0)
		return is_over(search);
	search->is_chosen = search->given_root || is_in_folder(search->folder, path);
	/* A path in the file is relative to where it lies, not to a link in .build-id. */
	if (!search->folder || !realpath(path, search->path))
		snprintf(search->path, sizeof(search->path), "%s", path);
	return 1;
}

static bool holds(struct root *root, const char *path, uint64_t inode)
{
	CLEANUP(closep) int fd = root ? root_open(root, path) : -1;
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode;
}

/* The process's root or, once it has gone, a known one that has the module's file. Or NULL. */
static struct root *find_root(const struct debug_request *request, const char *module_path,
			      struct root *ours)
{
	struct root *root;

	if (roots_keep(request->tid, &root) == 0 || roots_keep(request->pid, &root) == 0)
		return root;
	if (holds(ours, module_path, request->inode))
		return ours;
	for (size_t i = 0; i < MAX_ROOTS; i++)
		if (holds(roots_at(i), module_path, request->inode))
			return roots_at(i);
	return NULL;
}

/* /proc shows the paths of a process in a chroot as we see them, and its records as it does. */
static const char *path_below(const char *top, const char *path)
{
	const char *inside = top && top[1] ? text_after(path, top) : NULL;

	return inside && *inside == '/' ? inside : path;
}

static bool is_like_ours(const struct search *search, const struct root *ours)
{
	if (search->given_root)
		return text_equal(search->given_root, "/");
	return search->root && search->root->place.device == ours->place.device &&
	       search->root->place.inode == ours->place.inode;
}

/* `folders` is the rest of the request. */
static void search_all(struct search *search, const struct debug_link *link, const char *origin,
		       const struct root *ours, struct reader *folders)
{
	if (!is_like_ours(search, ours)) {
		if (search->given_root || search->root)
			debug_link_search(link, origin, DEBUG_DIRECTORY, try_path, search);
		search->given_root = NULL;
		search->root = NULL;
	}
	while (!is_over(search) && reader_left(folders)) {
		char folder[PATH_MAX];
		const char *given = reader_string(folders);

		search->folder = realpath(given, folder) ? folder : given;
		debug_link_search(link, origin, search->folder, try_path, search);
		search->folder = NULL;
	}
}

int opener_debug_file(struct reader *body, UNUSED int file, struct message *reply)
{
	struct debug_request request;
	struct debug_link link;
	struct root *ours;
	int r = roots_keep(getpid(), &ours);

	if (r < 0)
		return r;
	reader_copy(body, &request, sizeof(request));
	reader_copy(body, &link, sizeof(link));

	CLEANUP(freep) char *given_root = realpath(reader_string(body), NULL);
	const char *module_path = reader_string(body);
	struct root *root = given_root ? NULL : find_root(&request, module_path, ours);
	const char *origin = path_below(root ? root->chroot : given_root, reader_string(body));
	struct search search = { given_root, root, .skip = request.skip, .file = -ENOENT };

	search_all(&search, &link, origin, ours, body);

	CLEANUP(closep) int found = search.file;

	if (found < 0)
		return is_shortage(found) ? found : -ENOENT;

	struct debug_candidate candidate = { search.passed, file_identity_of(found),
					     search.is_chosen };

	file_identity_vouch(&candidate.identity, found);
	buffer_append(&reply->body, &candidate, sizeof(candidate));
	buffer_append_string(&reply->body, search.path);
	reply->fd = envelope_seal(found);
	return MIN(reply->fd, 0);
}
