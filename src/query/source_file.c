#include "query/source_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/text_load.h"

#define MAX_SOURCE_SIZE (64 * MIB)
#define TAB_WIDTH 8

/*
 * Merely opening a device or a pipe can block, or set something off. And any process can call its
 * source /etc/shadow, so root shows a private file only from a folder that was chosen for it.
 */
static int open_regular(int folder, const char *path)
{
	struct stat status;

	if (fstatat(folder, path, &status, 0) < 0)
		return last_error();
	if (!S_ISREG(status.st_mode) || !status.st_size) /* as the files of /proc have it */
		return -EINVAL;
	if (geteuid() == 0 && !(status.st_mode & S_IROTH) &&
	    (folder == AT_FDCWD || strstr(path, "..")))
		return -EACCES;

	int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return fd < 0 ? last_error() : fd;
}

static int open_source(const char *path, const char *folder)
{
	CLEANUP(closep) int below = folder ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	for (const char *tail = path; below >= 0 && *tail; tail += strcspn(tail, "/")) {
		tail += strspn(tail, "/");

		int fd = open_regular(below, tail);

		if (fd >= 0)
			return fd;
	}
	return open_regular(AT_FDCWD, path);
}

int source_file_load(struct source_file *file, const char *path, const char *folder)
{
	CLEANUP(closep) int fd = open_source(path, folder);
	int r = fd < 0 ? fd : text_load(fd, MAX_SOURCE_SIZE, &file->text);

	for (const char *line = file->text; r == 0 && *line;) {
		r = array_push(&file->lines, line);
		line += strcspn(line, "\r\n");
		line += text_after(line, "\r\n") ? 2 : *line != '\0';
	}
	if (r < 0)
		file->lines.count = 0;
	return r;
}

struct source_line source_file_line(const struct source_file *file, size_t number)
{
	const char *from = number - 1 < file->lines.count ? file->lines.items[number - 1] : "";
	struct source_line line = { "" };
	size_t size = 0;

	for (; !strchr("\r\n", *from) && size + TAB_WIDTH < sizeof(line.text); from++) {
		size_t width = *from == '\t' ? TAB_WIDTH - size % TAB_WIDTH : 1;

		memset(line.text + size, *from == '\t' ? ' ' : *from, width);
		size += width;
	}
	text_clean(line.text, size);
	return line;
}

void source_file_release(struct source_file *file)
{
	free(file->text);
	free(file->lines.items);
}
