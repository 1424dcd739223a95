/*
 * Finds a process's perf map. Its name is predictable and its folder is shared, so a file counts
 * only if the process's user or root made it, and not before the process began.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "host/file/opener.h"
#include "host/file/proc_maps.h"
#include "host/file/proc_status.h"
#include "host/file/roots.h"

#define START_TIME_FIELD 22
#define CLOCK_SLACK SECOND /* some file systems keep whole seconds */

static int read_start(uint32_t pid, uint64_t *ret)
{
	char path[32], line[1024];

	snprintf(path, sizeof(path), "/proc/%u/stat", pid);

	/* The second field, the name, may hold anything. */
	const char *field =
		file_read_line(path, line, sizeof(line)) < 0 ? NULL : strrchr(line, ')');

	for (int i = 2; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return -ESRCH;
	*ret = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) +
	       strtoull(field, NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK));
	return 0;
}

static int read_facts(uint32_t pid, struct runtime_facts *ret)
{
	struct proc_status status;
	uint64_t started;
	int r = proc_status_read(pid, &status) ?: read_start(pid, &started);

	if (r == 0)
		*ret = (struct runtime_facts){ pid, status.inner_pid, status.user, started };
	return r;
}

int opener_runtime(struct reader *body, UNUSED int file, struct message *reply)
{
	uint32_t pid = reader_u32(body);
	struct runtime_facts facts;
	struct root *root = NULL;
	int r = read_facts(pid, &facts) ?: roots_keep(pid, &root);

	if (r != 0)
		return r;

	CLEANUP(closep) int folder = root_open(root, "/tmp");

	if (is_shortage(folder))
		return folder;
	buffer_append(&reply->body, &facts, sizeof(facts));
	/* A process without a /tmp must not be given ours. */
	reply->fd = envelope_seal(folder < 0 ? root->fd : folder);
	return MIN(reply->fd, 0);
}

/* A server may have given up its privileges since it was first seen. */
static bool is_owner(const struct runtime_facts *facts, uid_t owner)
{
	struct runtime_facts now;

	return owner == 0 || owner == facts->user ||
	       (read_facts(facts->pid, &now) == 0 && now.started < facts->started + CLOCK_SLACK &&
		owner == now.user);
}

int opener_perf_map(struct reader *body, int folder, struct message *reply)
{
	struct runtime_facts facts;
	struct stat status;
	char name[32];

	reader_copy(body, &facts, sizeof(facts));
	snprintf(name, sizeof(name), "%sperf-%u.map", folder < 0 ? "/tmp/" : "", facts.inner_pid);

	CLEANUP(closep) int path_fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (path_fd >= 0 && folder < 0 && (path_fd = mount_detach(path_fd, OUR_NAMESPACE)) < 0)
		return path_fd;
	if (path_fd < 0 || fstat(path_fd, &status) < 0)
		return last_error();
	if (!is_owner(&facts, status.st_uid))
		return -EPERM;
	if (timespec_nanoseconds(status.st_mtim) + CLOCK_SLACK < facts.started)
		return -ESTALE;

	CLEANUP(closep) int fd = proc_reopen(path_fd);

	if (fd < 0)
		return fd;
	buffer_append(&reply->body, &(struct file_identity){ status.st_dev, status.st_ino },
		      sizeof(struct file_identity));
	reply->fd = envelope_seal(fd);
	return MIN(reply->fd, 0);
}
