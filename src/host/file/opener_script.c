/*
 * Finds the file that an interpreter is running. Its process may be gone, and its ancestors then
 * stand in for it: their root is nearly always its own, and their folder often is.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "host/file/opener.h"
#include "host/file/roots.h"
#include "host/file/script.h"

struct proc_path {
	char text[48];
};

static struct proc_path proc_path(uint32_t pid, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%u/%s", pid, name);
	return path;
}

/* By now the process may run another program. Its name, read afterwards, shows that. */
static void read_arguments(const struct script_request *request, struct script_clues *clues)
{
	CLEANUP(closep)
	int fd = open(proc_path(request->pids[0], "cmdline").text, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, clues->arguments, sizeof(clues->arguments));
	char name[COMM_SIZE + 1];

	if (size > 0 &&
	    file_read_line(proc_path(request->pids[0], "comm").text, name, sizeof(name)) >= 0 &&
	    strncmp(name, request->name, COMM_SIZE) == 0)
		clues->size = size;
}

/* Where a link of the process's leads, as the process itself would spell that. */
static bool read_link(const struct root *root, uint32_t pid, const char *name,
		      char path[static PATH_MAX])
{
	char outside[PATH_MAX] = "";

	if (readlink(proc_path(pid, name).text, outside, sizeof(outside) - 1) < 0)
		return false;

	const char *inside = text_after(outside, root->chroot ?: "");

	snprintf(path, PATH_MAX, "%s", inside ?: "");
	return inside;
}

static bool is_regular(struct root *root, const char *path)
{
	CLEANUP(closep) int fd = root_open(root, path);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* bash and dash keep their script open, which finds it wherever they have gone since. */
static bool is_held_open(struct root *root, uint32_t pid, const char *script,
			 char path[static PATH_MAX])
{
	static const char *const links[] = { "fd/255", "fd/10" };

	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (read_link(root, pid, links[i], path) &&
		    text_equal(path_name(path), path_name(script)) && is_regular(root, path))
			return true;
	return false;
}

static bool is_in_folder_of(struct root *root, uint32_t pid, const char *script,
			    char path[static PATH_MAX])
{
	if (!read_link(root, pid, "cwd", path))
		return false;

	size_t length = text_equal(path, "/") ? 0 : strlen(path);

	return (size_t)snprintf(path + length, PATH_MAX - length, "/%s",
				text_after(script, "./") ?: script) < PATH_MAX - length &&
	       is_regular(root, path);
}

static bool works_in(uint32_t pid, uint64_t inode)
{
	struct stat status;

	return stat(proc_path(pid, "cwd").text, &status) == 0 && status.st_ino == inode;
}

static bool locate(const struct script_request *request, const char *script,
		   char path[static PATH_MAX])
{
	for (size_t i = 0; i < MAX_LINEAGE && request->pids[i]; i++) {
		uint32_t pid = request->pids[i];
		struct root *root = NULL;

		if (roots_keep(pid, &root) < 0)
			continue;
		if (*script == '/')
			return snprintf(path, PATH_MAX, "%s", script) && is_regular(root, path);
		if (i == 0 && is_held_open(root, pid, script, path))
			return true;
		if ((i == 0 || works_in(pid, request->clues.folder_inode)) &&
		    is_in_folder_of(root, pid, script, path))
			return true;
	}
	return false;
}

int opener_script(struct reader *body, UNUSED int file, struct message *reply)
{
	struct script_request request;
	char path[PATH_MAX];

	reader_copy(body, &request, sizeof(request));
	if (!request.clues.size)
		read_arguments(&request, &request.clues);

	const char *script = script_in(request.clues.arguments, request.clues.size);

	if (!script || !locate(&request, script, path))
		return -ENOENT;
	buffer_append_string(&reply->body, path);
	return 0;
}
