#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

int file_read_line(const char *path, char *line, size_t size)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, line, size - 1);

	if (length < 0)
		return last_error();
	line[length - (length && line[length - 1] == '\n')] = '\0';
	return 0;
}

long file_read_number(const char *path, long otherwise)
{
	char line[32];

	return file_read_line(path, line, sizeof(line)) < 0 ? otherwise : strtol(line, NULL, 10);
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t more =
			TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (more < 0)
			return last_error();
		done += more;
	}
	return 0;
}

int folder_make(const char *path, mode_t mode)
{
	CLEANUP(freep) char *copy = strdup(path);

	if (!copy)
		return -ENOMEM;
	for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
		*slash = '\0';
		mkdir(copy, 0755); /* if this matters, the last one fails too */
		*slash = '/';
	}
	return mkdir(path, mode) < 0 && errno != EEXIST ? last_error() : 0;
}

/* Renaming over /dev/stdout, or over a link, would destroy what the user meant to write through. */
static bool is_written_in_place(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* Whoever can put a link in the folder must not get to choose which file root overwrites. */
static bool is_trusted_link(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISLNK(status.st_mode) &&
	       (status.st_uid == 0 || geteuid() != 0);
}

static char *temporary_beside(const char *path)
{
	uint64_t seed[] = { clock_now(), getpid() };
	char *name;

	if (asprintf(&name, "%.*s" DRAFT_PREFIX "%016" PRIx64, (int)(path_name(path) - path), path,
		     hash_bytes(seed, sizeof(seed))) < 0)
		return NULL;
	return name;
}

int draft_open(struct draft *draft, const char *path, mode_t mode)
{
	bool in_place = is_written_in_place(path);
	CLEANUP(freep) char *final = strdup(path);
	CLEANUP(freep) char *temporary = in_place ? NULL : temporary_beside(path);

	if (!*path)
		return -ENOENT;
	if (!final || (!in_place && !temporary))
		return -ENOMEM;

	int flags = !in_place ? O_EXCL : is_trusted_link(path) ? O_TRUNC : O_TRUNC | O_NOFOLLOW;
	CLEANUP(closep)
	int fd = open(in_place ? path : temporary,
		      O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | flags, mode);

	if (fd < 0)
		return errno == ELOOP && (flags & O_NOFOLLOW) ? -EACCES : last_error();
	*draft = (struct draft){ fdopen(fd, "w"), TAKE(final), TAKE(temporary) };
	if (!draft->stream) {
		draft_discard(draft);
		return -ENOMEM;
	}
	take_fd(&fd);
	return 0;
}

int draft_commit(struct draft *draft)
{
	int r = 0;

	if (fflush(draft->stream) != 0 || ferror(draft->stream) ||
	    (draft->temporary &&
	     (fdatasync(fileno(draft->stream)) < 0 || rename(draft->temporary, draft->path) < 0)))
		r = last_error();
	else
		free(TAKE(draft->temporary));
	draft_discard(draft);
	return r;
}

void draft_discard(struct draft *draft)
{
	if (draft->stream)
		fclose(draft->stream);
	if (draft->temporary)
		unlink(draft->temporary);
	free(draft->temporary);
	free(draft->path);
	*draft = (struct draft){ 0 };
}

int draft_check(const char *path)
{
	CLEANUP(draft_discard) struct draft draft = { 0 };
	struct stat status;

	if (stat(path, &status) < 0 && errno != ENOENT)
		return last_error();
	if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && !is_trusted_link(path))
		return -EACCES;
	if (is_written_in_place(path) && stat(path, &status) == 0) {
		if (S_ISDIR(status.st_mode))
			return -EISDIR;
		return access(path, W_OK) < 0 ? last_error() : 0;
	}
	if (is_written_in_place(path))
		return -ENOENT; /* a link to nowhere */

	int r = draft_open(&draft, path, 0600);

	/* A full disk still lets an empty file be made. */
	if (r == 0 && write(fileno(draft.stream), "", 1) < 0)
		return last_error();
	return r;
}
