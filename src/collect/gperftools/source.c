#include "collect/gperftools/source.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "collect/perfdata/recording.h"
#include "host/file/proc_maps.h"

/* As for a perf.data without build IDs: it has that inode, and was not written to since. */
static bool is_the_one_that_ran(int fd, uint64_t inode, const struct input *input)
{
	struct stat file, profile;

	if (fstat(fd, &file) < 0 || file.st_ino != inode)
		return false;
	return stat(input->name, &profile) < 0 || !S_ISREG(profile.st_mode) ||
	       timespec_nanoseconds(file.st_mtim) <= timespec_nanoseconds(profile.st_mtim);
}

static struct gperftools_build_id identify(const struct input *input, const char *path,
					   uint64_t inode)
{
	const char *root = input->recording ? input->recording->root : NULL;
	struct gperftools_build_id hex = { "" };
	char rooted[PATH_MAX];

	snprintf(rooted, sizeof(rooted), "%s%s", root ?: "", path);

	CLEANUP(closep) int path_fd = open(rooted, O_PATH | O_CLOEXEC);
	CLEANUP(closep) int fd = path_fd < 0 ? -1 : proc_reopen(path_fd);
	bool is_trusted = fd >= 0 && (root || is_the_one_that_ran(fd, inode, input));
	struct recorded_id id = is_trusted ? recorded_id_read(fd, true) : (struct recorded_id){ 0 };

	for (size_t i = 0; i < id.size; i++)
		snprintf(hex.text + 2 * i, sizeof(hex.text) - 2 * i, "%02x", id.bytes[i]);
	if (is_trusted && !id.size)
		log_warning(0, "%s: %s has no build ID, so its code has no names", input->name,
			    path);
	else if (!is_trusted)
		log_warning(0,
			    "%s: %s %s here, so its code has no names; --root can say where it is",
			    input->name, path, fd < 0 ? "cannot be read" : "is another file");
	return hex;
}

int gperftools_source_read(struct input *input)
{
	return gperftools_read(input, identify);
}
