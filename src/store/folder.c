/*
 * A roll-up takes the place of its windows in one step, the rename that gives it its name: that
 * name says which they are, and no listing counts them beside it. They are deleted afterwards, and
 * only when no listing is open. So a reader who came before the rename finds them all, and one who
 * came after the look for readers finds the roll-up.
 */
#include "store/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"

#define SECONDS_FORMAT "%Y%m%dT%H%M%S."

static const char *const prefixes[STORED_KINDS] = { "cpu-", "snapshot-" };

struct stamp {
	char text[sizeof("YYYYMMDDTHHMMSS.mmmZ")];
};

static struct stamp stamp_of(uint64_t time)
{
	time_t seconds = (time_t)(time / SECOND);
	struct stamp stamp;
	struct tm utc;
	size_t length =
		strftime(stamp.text, sizeof(stamp.text), SECONDS_FORMAT, gmtime_r(&seconds, &utc));

	snprintf(stamp.text + length, sizeof(stamp.text) - length, "%03uZ",
		 (unsigned)(time / MILLISECOND % 1000));
	return stamp;
}

/* Returns what follows the digits, or NULL. */
static const char *take_stamp(const char *text, uint64_t *ret)
{
	struct tm utc = { 0 };
	char *rest = text ? strptime(text, SECONDS_FORMAT, &utc) : NULL;

	if (rest)
		*ret = timegm(&utc) * SECOND + strtoul(rest, &rest, 10) * MILLISECOND;
	return rest;
}

void stored_name(const struct stored_file *file, char name[static STORED_NAME_SIZE])
{
	snprintf(name, STORED_NAME_SIZE, "%s%s%s%s.pb.gz", prefixes[file->kind],
		 stamp_of(file->time).text, file->last ? "-" : "",
		 file->last ? stamp_of(file->last).text : "");
}

/* A name is ours only if writing its times out again gives that very name. */
bool stored_parse(const char *name, struct stored_file *ret)
{
	for (enum stored_kind kind = 0; kind < STORED_KINDS; kind++) {
		struct stored_file file = { kind };
		const char *rest = take_stamp(text_after(name, prefixes[kind]), &file.time);
		char canonical[STORED_NAME_SIZE];

		if (!rest)
			continue;
		if (take_stamp(text_after(rest, "Z-"), &file.last) &&
		    (kind != STORED_WINDOW || file.last <= file.time))
			return false;
		stored_name(&file, canonical);
		if (!text_equal(name, canonical))
			return false;
		*ret = file;
		return true;
	}
	return false;
}

bool stored_measure(int folder, struct stored_file *file)
{
	char name[STORED_NAME_SIZE];
	struct stat status;

	stored_name(file, name);
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
		return false;
	file->size = status.st_size;
	return true;
}

/* A roll-up comes before all that it holds. */
static int oldest_first(const void *a, const void *b)
{
	const struct stored_file *x = a, *y = b;

	return COMPARE(x->time, y->time) ?: COMPARE(y->last, x->last);
}

void stored_sort(stored_files *files)
{
	uint64_t held_until = 0;

	if (files->count)
		qsort(files->items, files->count, sizeof(*files->items), oldest_first);
	for (size_t i = 0; i < files->count; i++) {
		struct stored_file *file = &files->items[i];

		file->replaced = file->kind == STORED_WINDOW && held_until &&
				 stored_latest(file) <= held_until;
		held_until = MAX(held_until, file->last);
	}
}

static int list_stream(DIR *folder, stored_files *files)
{
	struct stored_file file;

	files->count = 0;
	for (struct dirent *entry; errno = 0, entry = readdir(folder);)
		if (stored_parse(entry->d_name, &file) && array_push(files, file) < 0)
			return -ENOMEM;
	if (errno)
		return last_error();
	stored_sort(files);
	return 0;
}

int folder_list(int folder, stored_files *files)
{
	CLEANUP(closep) int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closedirp) DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	if (!stream)
		return last_error();
	take_fd(&fd);
	return list_stream(stream, files);
}

/* These locks are apart from flock()'s, with which a daemon keeps other daemons out. */
bool folder_has_readers(int folder)
{
	struct flock lock = { .l_type = F_WRLCK };

	return fcntl(folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int listing_open(const char *path, struct listing *ret)
{
	CLEANUP(listing_close) struct listing listing = { opendir(path) };
	stored_files *files = &listing.windows;
	size_t kept = 0;

	if (!listing.folder)
		return last_error();
	/* A file system without locks can still be read. */
	(void)fcntl(dirfd(listing.folder), F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });

	int r = list_stream(listing.folder, files);

	if (r < 0)
		return r;
	for (size_t i = 0; i < files->count; i++)
		if (files->items[i].kind == STORED_WINDOW && !files->items[i].replaced)
			files->items[kept++] = files->items[i];
	*ret = (struct listing){ TAKE(listing.folder),
				 { TAKE(files->items), kept, files->capacity } };
	return 0;
}

void listing_close(struct listing *listing)
{
	closedirp(&listing->folder);
	free(listing->windows.items);
	*listing = (struct listing){ 0 };
}
