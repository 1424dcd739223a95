#include "host/helper/budget.h"

#include <limits.h>

#include "base/file.h"
#include "base/text.h"

#define DAEMON_NEEDS (256 * MIB)
#define LEAST_SHARE (8 * MIB) /* below this, a helper could not even start */
#define PARTS 64

/* With SIDE_LANES of each second figure, these add up to PARTS. */
static const struct {
	const char *role_name;
	unsigned main, aside;
} shares[] = { { "names", 32, 1 }, { "tables", 10, 1 }, { "lists", 6, 1 }, { "fetcher", 4, 0 } };

/*
 * Goes up to the top of the mount. A container may have its own cgroup there, and then the folders
 * on the way do not exist.
 */
static uint64_t lowest_limit(const char *mounts, const char *hierarchy, char *cgroup,
			     const char *name)
{
	uint64_t lowest = UINT64_MAX;

	for (char *end = strchrnul(cgroup, '\n'); end; end = strrchr(cgroup, '/')) {
		char path[PATH_MAX], text[32];

		*end = '\0';
		snprintf(path, sizeof(path), "%s%s%s/%s", mounts, hierarchy, cgroup, name);
		if (file_read_line(path, text, sizeof(text)) >= 0 && !text_equal(text, "max"))
			lowest = MIN(lowest, strtoull(text, NULL, 10));
	}
	return lowest;
}

uint64_t budget_of_cgroup(const char *membership, const char *mounts)
{
	CLEANUP(fclosep) FILE *stream = fopen(membership, "re");
	CLEANUP(freep) char *line = NULL;
	uint64_t lowest = UINT64_MAX;
	size_t capacity = 0;

	/* number:controllers:path */
	while (stream && getline(&line, &capacity, stream) > 0) {
		char *cgroup = line;
		uint64_t limit = UINT64_MAX;

		strsep(&cgroup, ":");

		const char *controllers = strsep(&cgroup, ":");

		if (cgroup && !*controllers)
			limit = lowest_limit(mounts, "", cgroup, "memory.max");
		else if (cgroup && strstr(controllers, "memory"))
			limit = lowest_limit(mounts, "/memory", cgroup, "memory.limit_in_bytes");
		lowest = MIN(lowest, limit);
	}
	return lowest;
}

uint64_t budget_share(uint64_t total, const char *role_name, bool is_aside)
{
	uint64_t for_daemon = MAX(total / 4, MIN(total / 2, DAEMON_NEEDS));
	unsigned parts = 1;

	for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
		if (text_equal(shares[i].role_name, role_name))
			parts = is_aside ? shares[i].aside : shares[i].main;
	return MAX((total - for_daemon) / PARTS * parts, LEAST_SHARE);
}
