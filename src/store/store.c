#include "store/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/chores.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "profile/stored.h"

/* Listing a week of windows is too dear to do each time, but people do delete files by hand. */
#define LISTING_INTERVAL (10 * MINUTE)
/* Of the profiles that wait for a stalled disk. One is always let in, whatever its size. */
#define MAX_WAITING_BYTES (16 * MIB)

struct store {
	const char *path; /* borrowed */
	int fd;		  /* holds a lock, so that two daemons cannot share a folder */
	struct chores *chores;

	/* The loop's. */
	struct retention retention;
	size_t waiting_bytes;
	struct store_stats stats;

	/* The thread's. */
	stored_files files; /* oldest first */
	uint64_t bytes;
	uint64_t listed_at;
};

/* A profile on its way to the disk. */
struct writing {
	struct chore chore;
	struct store *store;
	struct retention retention;
	struct stored_file file;
	struct buffer encoded;
	uint64_t samples;
	int result;
	store_handler *done;
	void *context;
};

DEFINE_CLEANUP(struct store *, store_free)

static int oldest_first(const void *a, const void *b)
{
	uint64_t x = ((const struct stored_file *)a)->time,
		 y = ((const struct stored_file *)b)->time;

	return COMPARE(x, y);
}

/* Returns its size. */
static uint64_t note_file(struct store *store, const char *name)
{
	struct stored_file file;
	struct stat status;

	if (!stored_parse(name, &file) ||
	    fstatat(store->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
		return 0;
	file.size = status.st_size;
	if (array_push(&store->files, file) == 0)
		store->bytes += file.size;
	return file.size;
}

static void list_files(struct store *store, bool remove_drafts)
{
	CLEANUP(closedirp) DIR *folder = opendir(store->path);

	store->files.count = store->bytes = 0;
	store->listed_at = clock_now();
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		if (remove_drafts && text_after(entry->d_name, DRAFT_PREFIX))
			unlinkat(store->fd, entry->d_name, 0);
		note_file(store, entry->d_name);
	}
	if (store->files.count)
		qsort(store->files.items, store->files.count, sizeof(struct stored_file),
		      oldest_first);
}

static void retain(struct store *store, const struct retention *limits)
{
	struct stored_file *files = store->files.items;
	uint64_t now = clock_read(CLOCK_REALTIME);
	size_t left_of_kind[STORED_KINDS] = { 0 }, kept = 0;
	struct statvfs disk;
	uint64_t free_bytes =
		fstatvfs(store->fd, &disk) < 0 ? limits->keep_free : disk.f_bavail * disk.f_frsize;

	for (size_t i = 0; i < store->files.count; i++)
		left_of_kind[files[i].kind]++;
	for (size_t i = 0; i < store->files.count; i++) {
		bool too_old = files[i].time + limits->time < now;
		bool too_much = store->bytes > limits->size || free_bytes < limits->keep_free;
		char name[STORED_NAME_SIZE];

		if (too_old ? i + 1 == store->files.count
			    : !too_much || left_of_kind[files[i].kind] == 1) {
			files[kept++] = files[i];
			continue;
		}
		stored_name(&files[i], name);
		if (unlinkat(store->fd, name, 0) < 0 && errno != ENOENT)
			log_warning(last_error(), "cannot delete %s/%s: %m", store->path, name);
		left_of_kind[files[i].kind]--;
		store->bytes -= files[i].size;
		free_bytes += files[i].size;
	}
	store->files.count = kept;
}

static char *path_in(const struct store *store, const char *name)
{
	char *path;

	return asprintf(&path, "%s/%s", store->path, name) < 0 ? NULL : path;
}

int store_open(sd_event *loop, const char *path, const struct retention *retention,
	       struct store **ret)
{
	CLEANUP(store_freep) struct store *store = malloc(sizeof(*store));

	if (!store)
		return log_error(-ENOMEM, "cannot open %s: %m", path);
	*store = (struct store){ .path = path, .fd = -1, .retention = *retention };

	CLEANUP(freep) char *trial = path_in(store, "trial");
	int r = trial ? folder_make(path, 0750) : -ENOMEM;

	if (r == 0) {
		store->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		r = store->fd < 0 ? last_error() : 0;
	}
	if (r == 0 && flock(store->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return log_error(
			-EBUSY,
			"another daemon is writing to %s; stop it, or give another --output-dir",
			path);
	if (r == 0) {
		list_files(store, true);
		retain(store, retention);
		r = draft_check(trial);
	}
	/* A full disk may not stay full, and a service that has exited would not notice. */
	if (r < 0 && (r != -ENOSPC || store->fd < 0))
		return log_error(r, "cannot write to %s: %m; give another --output-dir", path);
	r = chores_new(loop, &store->chores);
	if (r < 0)
		return log_error(r, "cannot start the thread that writes to %s: %m", path);
	*ret = TAKE(store);
	return 0;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	chores_free(store->chores);
	closep(&store->fd);
	free(store->files.items);
	free(store);
}

void store_set_retention(struct store *store, const struct retention *retention)
{
	store->retention = *retention;
}

const stored_files *store_found(const struct store *store)
{
	return &store->files;
}

struct store_stats store_stats(const struct store *store)
{
	return store->stats;
}

static int write_file(const struct store *store, const char *name, const struct buffer *encoded)
{
	CLEANUP(draft_discard) struct draft draft = { 0 };
	CLEANUP(freep) char *path = path_in(store, name);
	int r = path ? draft_open(&draft, path, 0640) : -ENOMEM;

	if (r == 0)
		r = gzip_write(encoded->data, encoded->size, draft.stream);
	return r < 0 ? r : draft_commit(&draft);
}

static void write_and_retain(struct chore *chore)
{
	struct writing *writing = CONTAINER_OF(chore, struct writing, chore);
	struct store *store = writing->store;
	struct stored_file *file = &writing->file;
	char name[STORED_NAME_SIZE];
	struct stat status;

	/* After the clock has been set back, a name may be taken. */
	for (stored_name(file, name); fstatat(store->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
	     stored_name(file, name))
		file->time += MILLISECOND;

	writing->result = write_file(store, name, &writing->encoded);
	if (writing->result == 0)
		file->size = note_file(store, name);
	if (writing->result < 0 || clock_now() > store->listed_at + LISTING_INTERVAL)
		list_files(store, false);
	retain(store, &writing->retention);
}

static void conclude(struct writing *writing)
{
	struct store *store = writing->store;
	char name[STORED_NAME_SIZE];

	buffer_release(&writing->encoded);
	if (writing->result == 0) {
		store->stats.windows_written += writing->file.kind == STORED_WINDOW;
		writing->done(writing->context, &writing->file);
		return;
	}
	stored_name(&writing->file, name);
	(void)log_error(
		writing->result, "cannot write %s/%s: %s; that profile is lost", store->path, name,
		writing->result == -ENOBUFS ? "the disk has stalled" : strerror(-writing->result));
	if (writing->file.kind == STORED_WINDOW) {
		store->stats.windows_dropped++;
		store->stats.samples_dropped += writing->samples;
	}
	writing->done(writing->context, NULL);
}

static void on_written(struct chore *chore)
{
	CLEANUP(freep) struct writing *writing = CONTAINER_OF(chore, struct writing, chore);

	writing->store->waiting_bytes -= writing->encoded.capacity;
	conclude(writing);
}

static int enqueue(struct store *store, struct writing *writing, const struct profile *profile)
{
	writing->samples = profile->totals[profile_count_type(profile)];
	if (store->waiting_bytes >= MAX_WAITING_BYTES)
		return -ENOBUFS;

	int r = pprof_encode(profile, &writing->encoded);
	struct writing *queued = r < 0 ? NULL : malloc(sizeof(*queued));

	if (!queued)
		return -ENOMEM;
	*queued = *writing;
	store->waiting_bytes += queued->encoded.capacity;
	chores_add(store->chores, &queued->chore);
	return 0;
}

void store_write(struct store *store, enum stored_kind kind, uint64_t wall_time,
		 const struct profile *profile, store_handler *done, void *context)
{
	struct writing writing = {
		.chore = { .work = write_and_retain, .done = on_written },
		.store = store,
		.retention = store->retention,
		.file = { kind, wall_time / MILLISECOND * MILLISECOND },
		.done = done,
		.context = context,
	};

	writing.result = profile ? enqueue(store, &writing, profile) : -ENOMEM;
	if (writing.result < 0)
		conclude(&writing);
}
