#include "host/cache/download_cache.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "host/cache/folder.h"

#define BLOCK_SIZE 512

int download_cache_enter(const char *base)
{
	CLEANUP(closep) int folder = cache_folder_open(base, "debuginfod", true);

	if (folder < 0)
		return folder;
	if (fchdir(folder) < 0 || (mkdir("files", 0700) < 0 && errno != EEXIST) ||
	    chmod("files", 0777) < 0 || chdir("files") < 0)
		return last_error();
	umask(022);
	return 0;
}

/* Returns the bytes that an entry takes, or took. */
static uint64_t visit_entry(const char *build_id, bool removing)
{
	CLEANUP(closedirp) DIR *folder = opendir(build_id);
	struct stat status;
	uint64_t bytes = 0;

	for (struct dirent *file; folder && (file = readdir(folder));) {
		if (strcmp(file->d_name, "..") != 0 &&
		    fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			bytes += status.st_blocks * BLOCK_SIZE;
		if (removing)
			unlinkat(dirfd(folder), file->d_name, 0);
	}
	if (removing)
		rmdir(build_id);
	return bytes;
}

void download_cache_remove(const char *build_id)
{
	visit_entry(build_id, true);
}

static int is_entry(const struct dirent *entry)
{
	return entry->d_name[strspn(entry->d_name, "0123456789abcdef")] == '\0';
}

static uint64_t changed_at(const struct dirent *entry)
{
	struct stat status;

	return lstat(entry->d_name, &status) < 0 ? 0 : timespec_nanoseconds(status.st_mtim);
}

static int newest_first(const struct dirent **a, const struct dirent **b)
{
	uint64_t first = changed_at(*a), second = changed_at(*b);

	return (first < second) - (first > second);
}

void download_cache_trim(uint64_t limit)
{
	CLEANUP(freep) struct dirent **entries = NULL;
	int count = scandir(".", &entries, is_entry, newest_first);
	uint64_t bytes = 0;

	for (int i = 0; i < count; i++) {
		bytes += visit_entry(entries[i]->d_name, false);
		if (bytes > limit)
			download_cache_remove(entries[i]->d_name);
		free(entries[i]);
	}
}
