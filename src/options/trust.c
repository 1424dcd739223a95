#include "options/trust.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

#define MAX_LINKS 40

struct walk {
	const char *path;
	unsigned links;
};

static bool is_trusted_user(uid_t uid)
{
	const char *sudo = geteuid() == 0 ? secure_getenv("SUDO_UID") : NULL;
	uint64_t invoker;

	return uid == 0 || uid == geteuid() ||
	       (sudo && parse_unsigned(sudo, &invoker) == 0 && uid == invoker);
}

/* Kubernetes mounts a ConfigMap read-only, with the mode 0777. */
static bool is_open_to_all(const struct stat *status, const struct statfs *mount)
{
	bool has_content = S_ISREG(status->st_mode) || S_ISFIFO(status->st_mode) ||
			   (S_ISDIR(status->st_mode) && !(status->st_mode & S_ISVTX));

	return has_content && status->st_nlink && (status->st_mode & S_IWOTH) &&
	       !(mount->f_flags & ST_RDONLY);
}

static int fail(const struct walk *walk, int error)
{
	if (error != -ENOENT)
		log_line(LEVEL_ERROR, NULL, error, "cannot read %s: %m", walk->path);
	return error;
}

/* Returns 1 for a link that names a path, and 0 for anything else that is trusted. */
static int check(const struct walk *walk, const char *part, int fd)
{
	struct stat status;
	struct statfs mount;

	if (fd < 0 || fstat(fd, &status) < 0 || fstatfs(fd, &mount) < 0)
		return fail(walk, last_error());
	if (!is_trusted_user(status.st_uid))
		log_line(LEVEL_ERROR, NULL, 0,
			 "will not obey %s: %s belongs to user %u; give it to root, or move the "
			 "configuration",
			 walk->path, part, status.st_uid);
	else if (is_open_to_all(&status, &mount))
		log_line(LEVEL_ERROR, NULL, 0,
			 "will not obey %s: anyone can write to %s; use chmod o-w", walk->path,
			 part);
	else
		return S_ISLNK(status.st_mode) && mount.f_type != PROC_SUPER_MAGIC;
	return -EPERM;
}

static int check_path(struct walk *walk, const char *path);

static int check_part(struct walk *walk, const char *part) /* NOLINT(misc-no-recursion) */
{
	CLEANUP(closep) int fd = open(part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	CLEANUP(freep) char *joined = NULL;
	char target[PATH_MAX] = "";
	int r = check(walk, part, fd);

	if (r <= 0)
		return r;
	if (++walk->links > MAX_LINKS)
		return fail(walk, -ELOOP);
	if (readlinkat(fd, "", target, sizeof(target) - 1) < 0 ||
	    asprintf(&joined, "%.*s%s", *target == '/' ? 0 : (int)(path_name(part) - part), part,
		     target) < 0)
		return fail(walk, last_error());
	return check_path(walk, joined);
}

/* From the top down, so that nobody else can change what has been passed. */
static int check_path(struct walk *walk, const char *path) /* NOLINT(misc-no-recursion) */
{
	int r = check_part(walk, *path == '/' ? "/" : ".");

	for (size_t end = 0; r == 0 && path[end];) {
		end += strspn(path + end, "/");
		end += strcspn(path + end, "/");

		CLEANUP(freep) char *part = strndup(path, end);

		r = part ? check_part(walk, part) : fail(walk, -ENOMEM);
	}
	return r;
}

int trust_open(const char *path)
{
	struct walk walk = { path };
	int r = check_path(&walk, path);

	if (r < 0)
		return r;

	CLEANUP(closep) int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);

	return check(&walk, path, fd) ?: take_fd(&fd); /* /dev/fd/N may lead anywhere */
}
