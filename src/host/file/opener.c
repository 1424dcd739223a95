/*
 * Opens the file behind a mapping, and proves that it is that file. A path is the last resort: the
 * file may have been deleted or replaced, and the path is the process's to choose.
 */
#include "host/file/opener.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "host/file/proc_maps.h"
#include "host/file/roots.h"

#define GLANCES_OF_ONE_START (10 * MILLISECOND)

/* Whether the file still holds what was mapped. Renaming or deleting it changes only `changed`. */
static bool is_unchanged(const struct open_request *request, struct file_identity now)
{
	const struct file_identity *then = &request->expected;

	if (then->inode)
		return now.inode == then->inode && now.size == then->size &&
		       now.base == then->base && now.modified == then->modified;
	/* A time in the future is from another host's clock, and says nothing. */
	return !request->mapped_at || now.modified <= request->mapped_at ||
	       now.modified > clock_read(CLOCK_REALTIME);
}

/*
 * Takes an O_PATH descriptor or an error. Devices are not compared, since on btrfs and overlayfs
 * stat(2) gives another than the kernel's own.
 */
static int open_if_same_inode(const struct open_request *request, int found)
{
	CLEANUP(closep) int path_fd = found;
	struct stat status;

	if (path_fd < 0)
		return path_fd;
	if (fstat(path_fd, &status) < 0)
		return last_error();
	return status.st_ino == request->file.inode ? proc_reopen(path_fd) : -ESTALE;
}

/*
 * The mapping may have been split or moved, or its thread may have exited. Any other will do. Sets
 * the identity only if it took the process's own user to open the file.
 */
static int open_by_search(const struct open_request *request, struct file_identity *identity)
{
	CLEANUP(proc_maps_close) struct proc_maps maps = { 0 };
	struct mmap_event entry;
	bool executable;
	int r = proc_maps_open(&maps, request->locator.pid, request->locator.tid);

	while (r == 0 && proc_maps_next(&maps, &entry, &executable)) {
		if (entry.file.inode != request->file.inode ||
		    (entry.file.device != request->file.device &&
		     entry.start != request->locator.start))
			continue;

		CLEANUP(closep) int path_fd = root_open_mapping(maps.tid, entry.start, entry.end);

		/* A thread that has just exited is said to deny access. */
		if (path_fd < 0)
			return path_fd == -EACCES ? -ESTALE : path_fd;

		int fd = proc_reopen(path_fd);

		return fd == -EACCES ? opener_open_as_user(maps.tid, path_fd, identity) : fd;
	}
	return r ?: -ESTALE;
}

int opener_open_found(const struct open_request *request, int found)
{
	CLEANUP(closep) int fd = open_if_same_inode(request, found);
	long generation = 0;

	/* Inode numbers are reused at once, but with a new generation. */
	if (fd >= 0 && request->file.generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != (uint32_t)request->file.generation)
		return -ESTALE;
	return take_fd(&fd);
}

/* Another image may have another build at that path, with the same inode number. */
static int open_in_other_root(const struct open_request *request, struct root *root,
			      const char *path)
{
	CLEANUP(closep) int fd = opener_open_found(request, root_open(root, path));
	long generation;

	if (fd >= 0 && file_identity_of(fd).device != request->file.device &&
	    (!request->file.generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0))
		return -ESTALE;
	return take_fd(&fd);
}

/* Whether there is no use in looking further. */
static bool is_settled(int fd)
{
	return fd >= 0 || is_shortage(fd);
}

static int open_by_path(const struct open_request *request, struct root *own, const char *path)
{
	int fd = own ? opener_open_found(request, root_open(own, path)) : -ENOENT;
	bool denied = fd == -EACCES;
	struct root *ours = NULL;

	if (is_settled(fd))
		return fd;
	fd = roots_keep(getpid(), &ours) ?: -ENOENT;
	for (size_t i = 0; !is_settled(fd) && i < MAX_ROOTS; i++) {
		if (!roots_at(i))
			continue;
		fd = open_in_other_root(request, roots_at(i), path);
		denied |= fd == -EACCES && !own && roots_at(i) == ours;
	}
	if (is_settled(fd))
		return fd;
	return denied ? -EACCES : -ENOENT;
}

/* NULL if the thread has gone. The process, or whichever stands in for it, may share its root. */
static struct root *keep_root_of(const struct locator *at)
{
	struct root *root = NULL;

	if (roots_keep(at->tid, &root) < 0 && at->pid != at->tid)
		roots_keep(at->pid, &(struct root *){ NULL });
	return root;
}

static int open_mapped(const struct open_request *request, const char *path,
		       struct file_identity *identity)
{
	const struct locator *at = &request->locator;
	struct root *root = keep_root_of(at);
	int fd = open_if_same_inode(request, root_open_mapping(at->tid, at->start, at->end));

	if (!is_settled(fd) && fd != -ENOEXEC)
		fd = open_by_search(request, identity);
	if (is_settled(fd) || fd == -ENOEXEC || fd == -EAGAIN)
		return fd;

	int by_path = open_by_path(request, root, path);

	return by_path == -ENOENT && fd == -EACCES ? fd : by_path;
}

/* Every 64-bit process of this kernel has the same image as ours. */
int opener_open_vdso(void)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!image)
		return -ENOENT;

	CLEANUP(closep) int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0 ||
	    write(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) < 0)
		return last_error();
	return take_fd(&fd);
}

/* Whether it shows addresses is decided by who opens it, not by who reads it. */
static int open_kallsyms(void)
{
	int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? last_error() : fd;
}

/* Some JITs keep their code in a file, which they go on writing. */
static bool is_other_than_elf(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0;
}

static int open_source(const struct open_request *request, struct reader *body,
		       struct file_identity *identity)
{
	const char *path = reader_string(body);

	switch (request->source) {
	case OPEN_VDSO:
		return opener_open_vdso();
	case OPEN_KALLSYMS:
		return open_kallsyms();
	default:
		return request->is_recorded ? opener_open_recorded(request, path, body)
					    : open_mapped(request, path, identity);
	}
}

int opener_open(struct reader *body, UNUSED int file, struct message *reply)
{
	struct file_identity identity = { 0 };
	struct open_request request;

	reader_copy(body, &request, sizeof(request));

	CLEANUP(closep) int fd = open_source(&request, body, &identity);

	if (fd < 0)
		return fd;
	if (!identity.inode)
		identity = file_identity_of(fd);
	if (request.source == OPEN_MAPPED && !request.build_id.size)
		identity.base = opener_seek_elf(fd, request.expected.base);
	if (request.source == OPEN_MAPPED && !identity.base && is_other_than_elf(fd))
		return -ENOEXEC;
	if (!is_unchanged(&request, identity))
		return -ESTALE;
	if (request.source == OPEN_MAPPED && !request.expected.inode && !identity.base)
		file_identity_vouch(&identity, fd);
	buffer_append(&reply->body, &identity, sizeof(identity));
	reply->fd = request.source == OPEN_MAPPED
			    ? envelope_seal_content(fd, identity.size, identity.modified)
			    : envelope_seal(fd);
	return MIN(reply->fd, 0);
}

/* The root is kept for the sake of files that are yet to be opened, once for each process. */
int opener_glance(struct reader *body, int file, struct message *reply)
{
	static uint32_t last_tid;
	static uint64_t last_time;
	struct locator at;

	if (file < 0)
		return -EBADF;
	reader_copy(body, &at, sizeof(at));
	if (at.tid != last_tid || last_time + GLANCES_OF_ONE_START < clock_now()) {
		keep_root_of(&at);
		last_tid = at.tid;
		last_time = clock_now();
	}

	struct file_identity identity = file_identity_of(file);

	buffer_append(&reply->body, &identity, sizeof(identity));
	return 0;
}

const struct role opener_role = {
	.name = "opener",
	.privileged = true,
	.pipeline = 32,
	.max_reply = 16 * MIB,
	.deadline = 10 * SECOND,
	.linger = 5 * SECOND,
	.handlers = { [REQUEST_OPEN] = opener_open,
		      [REQUEST_GLANCE] = opener_glance,
		      [REQUEST_MAPS] = opener_maps,
		      [REQUEST_STACK] = opener_stack,
		      [REQUEST_CHAIN] = opener_chain,
		      [REQUEST_MEMORY] = opener_memory,
		      [REQUEST_SCRIPT] = opener_script,
		      [REQUEST_DEBUG_FILE] = opener_debug_file,
		      [REQUEST_RUNTIME] = opener_runtime,
		      [REQUEST_PERF_MAP] = opener_perf_map },
};
