#include "store/archive.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

/* Holds the blocks that were freed and not needed, which whoever fills the disk would take. */
#define SPARE_NAME DRAFT_PREFIX "spare"

static int open_locked(const char *path)
{
	int r = folder_make(path, 0750);
	CLEANUP(closep) int fd = r < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return r ?: last_error();
	return flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK ? -EBUSY : take_fd(&fd);
}

/* Removes the drafts that a kill left behind, and finds the newest name. */
static void survey(struct archive *archive)
{
	CLEANUP(closedirp) DIR *folder = opendir(archive->path);
	struct stored_file file;

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		if (text_after(entry->d_name, DRAFT_PREFIX))
			unlinkat(archive->fd, entry->d_name, 0);
		else if (stored_parse(entry->d_name, &file) && file.kind == STORED_WINDOW)
			archive->newest = MAX(archive->newest, stored_latest(&file));
	}
}

int archive_open(struct archive *archive, const char *path)
{
	char trial[PATH_MAX];

	*archive = (struct archive){ path, open_locked(path), .lock = PTHREAD_MUTEX_INITIALIZER };
	if (archive->fd == -EBUSY)
		return log_error(
			-EBUSY,
			"another daemon is writing to %s; stop it, or give another --output-dir",
			path);
	if (archive->fd >= 0)
		survey(archive);
	snprintf(trial, sizeof(trial), "%s/trial", path);

	int r = archive->fd < 0 ? archive->fd : draft_check(trial);

	/* A full disk may not stay full, and a service that has exited would not notice. */
	if (r < 0 && (r != -ENOSPC || archive->fd < 0))
		return log_error(r, "cannot write to %s: %m; give another --output-dir", path);
	return 0;
}

void archive_close(struct archive *archive)
{
	closep(&archive->fd);
}

/* Keeps the descriptor, whose number other threads know, on whatever folder has the path. */
static int follow_path(struct archive *archive)
{
	struct stat held, named;

	if (fstat(archive->fd, &held) == 0 && stat(archive->path, &named) == 0 &&
	    held.st_dev == named.st_dev && held.st_ino == named.st_ino)
		return 0;

	CLEANUP(closep) int fd = open_locked(archive->path);

	if (fd < 0 || dup3(fd, archive->fd, O_CLOEXEC) < 0)
		return fd < 0 ? fd : last_error();
	archive->upheavals++;
	log_warning(0, "%s was removed or replaced; writing there afresh", archive->path);
	return 0;
}

static int prepare(const struct archive *archive, const struct stored_file *file,
		   const struct buffer *bytes, struct draft *draft)
{
	char name[STORED_NAME_SIZE], path[PATH_MAX];

	stored_name(file, name);
	if (snprintf(path, sizeof(path), "%s/%s", archive->path, name) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	return draft_open(draft, path, 0640)
		       ?: file_write_all(fileno(draft->stream), bytes->data, bytes->size);
}

static int put(const struct archive *archive, const struct stored_file *file,
	       const struct buffer *bytes)
{
	CLEANUP(draft_discard) struct draft draft = { 0 };

	return prepare(archive, file, bytes, &draft) ?: draft_commit(&draft);
}

/* Returns the bytes that this frees. */
static uint64_t reclaim(const struct archive *archive, const char *name)
{
	struct stat status;

	if (fstatat(archive->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(status.st_mode) || unlinkat(archive->fd, name, 0) < 0)
		return 0;
	return status.st_blocks * S_BLKSIZE;
}

/* Deletes the oldest files of a kind, if those are enough without the newest. */
static uint64_t reclaim_oldest(struct archive *archive, enum stored_kind kind, uint64_t wanted,
			       uint64_t block)
{
	CLEANUP(stored_files_release) stored_files files = { 0 };
	uint64_t found = 0, freed = 0;
	size_t count = 0;
	char name[STORED_NAME_SIZE];

	if (folder_list(archive->fd, &files) < 0)
		return 0;
	for (size_t i = 0; i < files.count; i++) {
		struct stored_file file = files.items[i];

		if (file.kind != kind || !stored_measure(archive->fd, &file))
			continue;
		if (found >= wanted) {
			for (size_t j = 0; j < count; j++) {
				stored_name(&files.items[j], name);
				freed += reclaim(archive, name);
			}
			archive->upheavals++;
			break;
		}
		found += ROUND_UP(file.size, block);
		files.items[count++] = file;
	}
	return freed;
}

static bool keep_spare(const struct archive *archive, uint64_t size)
{
	CLEANUP(closep)
	int fd = openat(archive->fd, SPARE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd >= 0 && posix_fallocate(fd, 0, (off_t)size) == 0;
}

static int put_in_place_of_oldest(struct archive *archive, const struct stored_file *file,
				  const struct buffer *bytes)
{
	struct statvfs disk;

	if (archive->full_for_good || fstatvfs(archive->fd, &disk) < 0 || !disk.f_frsize)
		return -ENOSPC;

	uint64_t needed = ROUND_UP(bytes->size, disk.f_frsize);
	uint64_t freed = reclaim(archive, SPARE_NAME);

	if (freed < needed)
		freed += reclaim_oldest(archive, file->kind, needed - freed, disk.f_frsize);

	int r = put(archive, file, bytes);
	uint64_t left = r < 0 ? freed : freed - MIN(freed, needed);
	bool kept = !left || keep_spare(archive, left);

	archive->full_for_good = r < 0 && !kept;
	return r;
}

/* After the clock has been set back, a name may be taken, or be one that a roll-up replaces. */
static int find_name(const struct archive *archive, struct stored_file *file)
{
	CLEANUP(stored_files_release) stored_files files = { 0 };
	int r = folder_list(archive->fd, &files);

	for (size_t i = 0; r == 0 && i < files.count; i++) {
		const struct stored_file *other = &files.items[i];

		if (other->kind == file->kind && other->time <= file->time &&
		    file->time <= stored_latest(other))
			file->time = stored_latest(other) + MILLISECOND;
	}
	return r;
}

static int retry_if_full(struct archive *archive, const struct stored_file *file,
			 const struct buffer *bytes, int first_try)
{
	if (first_try == -ENOSPC || first_try == -EDQUOT)
		return put_in_place_of_oldest(archive, file, bytes);
	archive->full_for_good &= first_try < 0;
	return first_try;
}

static int add_window(struct archive *archive, struct stored_file *file, const struct buffer *bytes)
{
	bool is_in_order = file->time > archive->newest;
	int r = is_in_order ? 0 : find_name(archive, file);

	r = r ?: retry_if_full(archive, file, bytes, put(archive, file, bytes));
	archive->newest = MAX(archive->newest, file->time);
	archive->out_of_order += !is_in_order;
	return r;
}

/* No window waits for a snapshot to be written, unless the disk is full. */
static int add_snapshot(struct archive *archive, struct stored_file *file,
			const struct buffer *bytes)
{
	pthread_mutex_unlock(&archive->lock);

	int r = find_name(archive, file) ?: put(archive, file, bytes);

	pthread_mutex_lock(&archive->lock);
	return retry_if_full(archive, file, bytes, r);
}

int archive_add(struct archive *archive, struct stored_file *file, const struct buffer *bytes)
{
	file->size = bytes->size;
	pthread_mutex_lock(&archive->lock);

	int r = follow_path(archive);

	if (r == 0)
		r = (file->kind == STORED_WINDOW ? add_window : add_snapshot)(archive, file, bytes);
	pthread_mutex_unlock(&archive->lock);
	return r;
}

static size_t count_within(const struct archive *archive, const struct stored_file *rollup)
{
	CLEANUP(stored_files_release) stored_files files = { 0 };
	size_t count = 0;

	if (folder_list(archive->fd, &files) < 0)
		return 0;
	for (size_t i = 0; i < files.count; i++) {
		const struct stored_file *file = &files.items[i];

		count += file->kind == STORED_WINDOW && !file->replaced &&
			 file->time <= rollup->last && stored_latest(file) >= rollup->time;
	}
	return count;
}

/* All that is slow is done before the lock is taken. */
int archive_add_rollup(struct archive *archive, struct stored_file *rollup, size_t count,
		       const struct buffer *bytes)
{
	CLEANUP(draft_discard) struct draft draft = { 0 };
	int r = prepare(archive, rollup, bytes, &draft);

	if (r < 0 || fdatasync(fileno(draft.stream)) < 0)
		return r ?: last_error();

	unsigned out_of_order = archive->out_of_order;

	if (count_within(archive, rollup) != count)
		return -ESTALE;
	pthread_mutex_lock(&archive->lock);
	archive->newest = MAX(archive->newest, rollup->last);
	if (archive->out_of_order != out_of_order && count_within(archive, rollup) != count)
		r = -ESTALE;
	r = r ?: draft_commit(&draft);
	pthread_mutex_unlock(&archive->lock);
	rollup->size = bytes->size;
	return r;
}

void archive_delete(struct archive *archive, const struct stored_file *file)
{
	char name[STORED_NAME_SIZE];

	stored_name(file, name);
	if (unlinkat(archive->fd, name, 0) < 0 && errno != ENOENT)
		log_warning(last_error(), "cannot delete %s/%s: %m", archive->path, name);
}

uint64_t archive_free_space(const struct archive *archive)
{
	struct statvfs disk;

	return fstatvfs(archive->fd, &disk) < 0 ? UINT64_MAX : disk.f_bavail * disk.f_frsize;
}

void archive_drop_spare(const struct archive *archive)
{
	reclaim(archive, SPARE_NAME);
}
