#include "base/installed.h"

#include <limits.h>

#include "base/text.h"

/* `folders` are relative to that of `neighbour`, and end with NULL. */
static char *find_near(const char *neighbour, const char *const *folders, const char *name)
{
	CLEANUP(freep) char *start = realpath(neighbour, NULL);
	char path[PATH_MAX], *found = NULL;

	/* A link in /proc still tells the folder of a program that an upgrade has replaced. */
	ssize_t length = start ? -1 : readlink(neighbour, path, sizeof(path));

	if (length > 0)
		start = strndup(path, length);
	for (; start && !found && *folders; folders++) {
		snprintf(path, sizeof(path), "%.*s%s/%s", (int)(path_name(start) - start), start,
			 *folders, name);
		found = realpath(path, NULL);
	}
	return found;
}

char *installed_library(const char *name)
{
	static const char *const folders[] = { ".",
					       "../lib/pilotlight",
					       "../lib",
					       "../lib/x86_64-linux-gnu",
					       "../lib/aarch64-linux-gnu",
					       "../lib64",
					       NULL };

	return find_near("/proc/self/exe", folders, name);
}

char *installed_program(const char *library_path)
{
	static const char *const folders[] = { ".", "../bin", "../../bin", NULL };

	return find_near(library_path, folders, "pilotlight");
}

char *installed_helper_of(const char *program, const char *name)
{
	static const char *const folders[] = { ".", "../libexec/pilotlight", NULL };

	return find_near(program, folders, name);
}

char *installed_helper(const char *name)
{
	return installed_helper_of("/proc/self/exe", name);
}
