/*
 * A window's name holds its start and the next name bounds its end, so the files to open are known
 * before any is opened.
 */
#include "query/catalogue.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

static int out_of_memory(void)
{
	return log_error(-ENOMEM, "cannot list the inputs: %m");
}

/* The same number for a folder under any of its names. */
static int home_of(struct catalogue *catalogue, const char *folder)
{
	struct stat status = { 0 };

	(void)stat(folder, &status); /* its files will say what is wrong */
	return intern_add(&catalogue->homes, (uint64_t[]){ status.st_dev, status.st_ino },
			  2 * sizeof(uint64_t));
}

/* Adds the file at `folder` followed by `name`, unless it is one of the daemon's and is known. */
static int add_source(struct catalogue *catalogue, const char *folder, const char *name,
		      struct source source)
{
	const char *slash = !*folder || text_ends_with(folder, "/") ? "" : "/";

	if (source.home >= 0) {
		uint64_t key[] = { source.home, source.stored.kind, source.stored.time,
				   source.stored.last };
		size_t known = intern_count(&catalogue->names);

		if (intern_add(&catalogue->names, key, sizeof(key)) < 0)
			return out_of_memory();
		if (intern_count(&catalogue->names) == known)
			return 0;
	}
	if (array_reserve(&catalogue->sources, 1) < 0 ||
	    asprintf(&source.path, "%s%s%s", folder, slash, name) < 0)
		return out_of_memory();
	catalogue->sources.items[catalogue->sources.count++] = source;
	return 0;
}

static int add_file(struct catalogue *catalogue, const char *path)
{
	struct source source = { .home = -1 };

	if (stored_parse(path_name(path), &source.stored)) {
		CLEANUP(freep) char *folder = strndup(path, path_name(path) - path);

		source.home = folder ? home_of(catalogue, *folder ? folder : ".") : -ENOMEM;
		if (source.home < 0)
			return out_of_memory();
	}
	return add_source(catalogue, "", path, source);
}

static int explain_no_windows(const char *folder)
{
	CLEANUP(closep) int fd = open(folder, O_PATH | O_CLOEXEC);

	if (fd >= 0 && faccessat(fd, "data.0", F_OK, 0) == 0)
		return log_error(-ENODATA,
				 "%s was written by 'perf record --threads', which cannot be read; "
				 "record without that option",
				 folder);
	return log_error(-ENODATA,
			 "%s holds no windows (cpu-TIME.pb.gz); to read other files, name them",
			 folder);
}

static int add_folder(struct catalogue *catalogue, const char *folder, struct range range)
{
	int home = home_of(catalogue, folder);

	if (home < 0 || array_push(&catalogue->listings, (struct listing){ 0 }) < 0)
		return out_of_memory();

	struct listing *listing = &catalogue->listings.items[catalogue->listings.count - 1];
	const stored_files *windows = &listing->windows;
	int error = listing_open(folder, listing);

	if (error)
		return log_error(error, "cannot read %s: %m", folder);
	if (!windows->count)
		return explain_no_windows(folder);
	for (size_t i = 0; !error && i < windows->count; i++) {
		const struct stored_file *window = &windows->items[i];
		char name[STORED_NAME_SIZE];

		range_extend(&catalogue->available, window->time, window->time);
		if (!range_overlaps(range, window->time,
				    i + 1 < windows->count ? window[1].time : NEVER))
			continue;
		stored_name(window, name);
		error = add_source(catalogue, folder, name,
				   (struct source){ NULL, true, home, *window });
	}
	catalogue->has_folder = true;
	return error;
}

static bool is_snapshot(const char *path)
{
	struct stored_file stored;

	return stored_parse(path_name(path), &stored) && stored.kind == STORED_SNAPSHOT;
}

/* By folder, and there with a roll-up before the windows that it holds. */
static int compare_windows(const void *left, const void *right)
{
	const struct source *a = *(struct source *const *)left, *b = *(struct source *const *)right;

	return COMPARE(a->home, b->home) ?: COMPARE(a->stored.time, b->stored.time) ?: COMPARE(b->stored.last, a->stored.last);
}

/* A shell's glob can catch windows that have been rolled up, and are yet to be deleted. */
static int drop_replaced(struct catalogue *catalogue)
{
	struct source *sources = catalogue->sources.items;
	CLEANUP(freep)
	struct source **windows = calloc(catalogue->sources.count + 1, sizeof(void *));
	size_t count = 0, kept = 0;

	if (!windows)
		return out_of_memory();
	for (size_t i = 0; i < catalogue->sources.count; i++)
		if (source_is(&sources[i], STORED_WINDOW))
			windows[count++] = &sources[i];
	qsort(windows, count, sizeof(void *), compare_windows);
	for (size_t i = 1, holder = 0; i < count; i++) {
		if (windows[i]->home == windows[holder]->home &&
		    windows[i]->stored.time <= windows[holder]->stored.last)
			free(TAKE(windows[i]->path));
		else
			holder = i;
	}
	for (size_t i = 0; i < catalogue->sources.count; i++)
		if (sources[i].path)
			sources[kept++] = sources[i];
	catalogue->sources.count = kept;
	return 0;
}

int catalogue_fill(struct catalogue *catalogue, char *const *paths, size_t count,
		   struct range range)
{
	int error = 0;

	for (size_t i = 0; !error && i < count; i++) {
		struct stat status;

		if (!text_equal(paths[i], "-") && stat(paths[i], &status) == 0 &&
		    S_ISDIR(status.st_mode))
			error = add_folder(catalogue, paths[i], range);
		else if (!is_snapshot(paths[i]))
			error = add_file(catalogue, paths[i]);
	}
	for (size_t i = 0; !error && i < count; i++)
		if (is_snapshot(paths[i]))
			error = add_file(catalogue, paths[i]);
	return error ?: drop_replaced(catalogue);
}

void catalogue_release(struct catalogue *catalogue)
{
	for (size_t i = 0; i < catalogue->sources.count; i++)
		free(catalogue->sources.items[i].path);
	for (size_t i = 0; i < catalogue->listings.count; i++)
		listing_close(&catalogue->listings.items[i]);
	free(catalogue->sources.items);
	free(catalogue->listings.items);
	intern_release(&catalogue->homes);
	intern_release(&catalogue->names);
}
