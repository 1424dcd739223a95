/*
 * The file has a fixed size, within one sector, and is overwritten in place. That is atomic enough,
 * and unlike a rename it still works when the disk is full.
 */
#include "daemon/upload_cursor.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/parse.h"
#include "base/text.h"

#define HEADING "pilotlight upload cursor 1\n"
#define MAX_SIZE 512

static int open_cursor(const char *folder, int flags)
{
	CLEANUP(closep) int parent = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd = parent < 0 ? -1
			    : openat(parent, CURSOR_NAME,
				     flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0640);

	return fd < 0 ? last_error() : fd;
}

static bool read_field(char **rest, const char *key, uint64_t *value)
{
	const char *line = strsep(rest, "\n");
	const char *digits = *rest ? text_after(line, key) : NULL;

	return digits && parse_unsigned(digits, value) == 0;
}

int upload_cursor_load(const char *folder, struct upload_cursor *ret)
{
	CLEANUP(closep) int fd = open_cursor(folder, O_RDONLY);
	struct upload_cursor cursor = { 0 };
	char text[MAX_SIZE] = "";
	char *rest = text + strlen(HEADING);

	if (fd < 0 && fd != -ENOENT)
		return fd;
	if (fd >= 0 && read(fd, text, sizeof(text) - 1) < 0)
		return last_error();
	/* A full disk leaves it empty. */
	if (*text && !(text_after(text, HEADING) && read_field(&rest, "done ", &cursor.done) &&
		       read_field(&rest, "batch-end ", &cursor.batch_end) &&
		       read_field(&rest, "requests ", &cursor.progress.settled) &&
		       read_field(&rest, "checksum ", &cursor.progress.checksum)))
		return -EBADMSG;
	if (*text && !read_field(&rest, "ahead ", &cursor.progress.ahead))
		cursor.progress.ahead = 0;
	*ret = cursor;
	return 0;
}

int upload_cursor_save(const char *folder, const struct upload_cursor *cursor)
{
	CLEANUP(closep) int fd = open_cursor(folder, O_WRONLY | O_CREAT);
	char text[MAX_SIZE];
	int size = snprintf(text, sizeof(text),
			    HEADING "done %020" PRIu64 "\nbatch-end %020" PRIu64
				    "\nrequests %020" PRIu64 "\nchecksum %020" PRIu64
				    "\nahead %020" PRIu64 "\n",
			    cursor->done, cursor->batch_end, cursor->progress.settled,
			    cursor->progress.checksum, cursor->progress.ahead);

	if (fd < 0)
		return fd;
	errno = ENOSPC; /* for a short write */
	if (write(fd, text, size) != size || ftruncate(fd, size) < 0 || fdatasync(fd) < 0)
		return last_error();
	return 0;
}
