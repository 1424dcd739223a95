#include "host/file/proc_maps.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static int open_through(struct proc_maps *maps, uint32_t pid, uint32_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/maps", pid, tid);

	CLEANUP(fclosep) FILE *stream = fopen(path, "re");
	int first = stream ? getc(stream) : EOF;

	if (first == EOF)
		return stream ? -ESRCH : last_error();
	ungetc(first, stream);
	*maps = (struct proc_maps){ .stream = TAKE(stream), .tid = tid };
	return 0;
}

int proc_maps_open(struct proc_maps *maps, uint32_t pid, uint32_t tid)
{
	char path[64];
	int r = open_through(maps, pid, tid);

	if (r != -ESRCH && r != -ENOENT)
		return r;
	snprintf(path, sizeof(path), "/proc/%u/task", pid);

	CLEANUP(closedirp) DIR *threads = opendir(path);

	for (struct dirent *entry; threads && (entry = readdir(threads));)
		if (open_through(maps, pid, strtoul(entry->d_name, NULL, 10)) == 0)
			return 0;
	return -ESRCH;
}

void proc_maps_close(struct proc_maps *maps)
{
	fclosep(&maps->stream);
	free(maps->line);
	*maps = (struct proc_maps){ 0 };
}

/* Reads a number, and steps over the separator after it. */
static uint64_t take_number(char **text, int base)
{
	uint64_t value = strtoull(*text, text, base);

	*text += **text != '\0';
	return value;
}

/* start-end rwxp offset major:minor inode path */
bool proc_maps_parse(char *text, struct mmap_event *ret, bool *ret_executable)
{
	text[strcspn(text, "\n")] = '\0';
	*ret = (struct mmap_event){ .start = take_number(&text, 16) };
	ret->end = take_number(&text, 16);
	if (strnlen(text, 5) < 5)
		return false;
	*ret_executable = text[2] == 'x';
	text += 5;
	ret->offset = take_number(&text, 16);

	uint64_t major = take_number(&text, 16);

	ret->file.device = makedev(major, take_number(&text, 16));
	ret->file.inode = take_number(&text, 10);
	ret->path = text + strspn(text, " ");
	return true;
}

bool proc_maps_next(struct proc_maps *maps, struct mmap_event *ret, bool *ret_executable)
{
	return getline(&maps->line, &maps->capacity, maps->stream) >= 0 &&
	       proc_maps_parse(maps->line, ret, ret_executable);
}

int proc_reopen(int path_fd)
{
	struct stat status;
	char path[32];

	/* Opening a device can have effects, and opening a FIFO can block. So can a lease. */
	if (fstat(path_fd, &status) < 0)
		return last_error();
	if (!S_ISREG(status.st_mode))
		return -ENOEXEC;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? last_error() : fd;
}
