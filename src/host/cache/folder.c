#include "host/cache/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

void cache_folder_path(const char *chosen, char ret[static PATH_MAX])
{
	const char *given = chosen ?: variable("CACHE_DIRECTORY");
	const char *user = variable("XDG_CACHE_HOME"), *home = variable("HOME");

	if (given)
		snprintf(ret, PATH_MAX, "%s", given);
	else if (geteuid() == 0 || (!user && !home))
		snprintf(ret, PATH_MAX, "/var/cache/pilotlight");
	else
		snprintf(ret, PATH_MAX, "%s%s/pilotlight", user ?: home, user ? "" : "/.cache");
}

int cache_folder_open(const char *base, const char *name, bool may_make)
{
	char path[PATH_MAX];
	struct stat status;

	if (snprintf(path, sizeof(path), "%s/%s", base, name) >= (int)sizeof(path))
		return -ENAMETOOLONG;

	int made = may_make ? folder_make(path, 0700) : 0;
	CLEANUP(closep) int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0 || fstat(folder, &status) < 0)
		return made ?: last_error();
	if (status.st_uid != geteuid())
		return -EPERM;
	if ((status.st_mode & (S_IRWXG | S_IRWXO)) && fchmod(folder, 0700) < 0)
		return last_error();
	return take_fd(&folder);
}
