/*
 * Finds the file that a recording names. Its process is long gone, and may have run on another
 * host, so there is only a path and, with luck, a build ID.
 */
#include <fcntl.h>
#include <limits.h>

#include "base/text.h"
#include "binary/elf/recorded_id.h"
#include "host/file/opener.h"
#include "host/file/proc_maps.h"
#include "host/file/roots.h"

/* These two take a descriptor or an error. */

static int keep_if_same_build(const struct open_request *request, int found, bool needs_code)
{
	CLEANUP(closep) int fd = found;

	if (fd < 0)
		return fd;

	struct recorded_id id = recorded_id_read(fd, needs_code);

	return recorded_ids_match(&id, &request->build_id) ? take_fd(&fd) : -ESTALE;
}

static int reopen(int found)
{
	CLEANUP(closep) int path_fd = found;
	int fd = path_fd < 0 ? path_fd : proc_reopen(path_fd);

	return fd == -ENOEXEC ? -ENOENT : fd;
}

static int open_at_path(const struct open_request *request, const char *root, const char *path)
{
	int found = open_in_folder(*root ? root : "/", path);

	if (request->build_id.size)
		return keep_if_same_build(request, reopen(found), true);
	/* Whoever gives a root vouches for it. Otherwise this must be the very file. */
	if (*root || !request->file.device)
		return reopen(found);
	return opener_open_found(request, found);
}

static int open_copy(const struct open_request *request, const char *folder, bool needs_code)
{
	static const char *const endings[] = { "/elf", "/vdso", "", ".debug" };
	char path[PATH_MAX];
	int fd = -ENOENT;

	for (size_t i = 0; fd < 0 && !is_shortage(fd) && i < ARRAY_SIZE(endings); i++) {
		snprintf(path, sizeof(path), "%s/%s%s", folder,
			 recorded_id_path(&request->build_id).text, endings[i]);
		fd = keep_if_same_build(request, reopen(open_our_path(path)), needs_code);
	}
	return fd;
}

int opener_open_recorded(const struct open_request *request, const char *path,
			 struct reader *places)
{
	bool is_for_names = reader_u8(places); /* alone, so that a debug file will do */
	const char *root = reader_string(places);

	if (text_after(path, "/memfd:") && !request->build_id.size)
		return -ENOEXEC;

	int fd = text_equal(path, "[vdso]") ? keep_if_same_build(request, opener_open_vdso(), true)
					    : open_at_path(request, root, path);

	while (fd < 0 && !is_shortage(fd) && request->build_id.size && reader_left(places)) {
		int copy = open_copy(request, reader_string(places), !is_for_names);

		fd = copy < 0 && !is_shortage(copy) ? fd : copy;
	}
	return fd;
}
