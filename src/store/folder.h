/* The names in a daemon's folder, for whoever writes or reads one. docs/formats.md has the rules.
 */
#pragma once

#include "base/array.h"

#define STORED_NAME_SIZE sizeof("snapshot-YYYYMMDDTHHMMSS.mmmZ-YYYYMMDDTHHMMSS.mmmZ.pb.gz")

enum stored_kind {
	STORED_WINDOW,
	STORED_SNAPSHOT,
	STORED_KINDS
};

/* Times are wall times, in whole milliseconds. */
struct stored_file {
	enum stored_kind kind;
	uint64_t time; /* a window's start; a snapshot's end */
	uint64_t size; /* 0 until it is measured */
	uint64_t last; /* in a roll-up, the start of the last window that it holds; otherwise 0 */
	bool replaced; /* by a roll-up that holds it, and is in the same listing */
};

typedef ARRAY(struct stored_file) stored_files;

static inline void stored_files_release(stored_files *files)
{
	free(files->items);
	*files = (stored_files){ 0 };
}

/* The latest time in its name. */
static inline uint64_t stored_latest(const struct stored_file *file)
{
	return MAX(file->time, file->last);
}

void stored_name(const struct stored_file *file, char name[static STORED_NAME_SIZE]);
/* Whether this name, without a folder, is one of ours. */
bool stored_parse(const char *name, struct stored_file *ret);
/* Sets the size. Returns false for what is gone, or is not a regular file. */
bool stored_measure(int folder, struct stored_file *file);
/* Sorts the files of one folder, oldest first, and marks those that are replaced. */
void stored_sort(stored_files *files);

/* Puts every name of ours in `files`, in place of what was there, sorted. Does not log. */
int folder_list(int folder, stored_files *files);
/* Whether any process has a listing of it open. */
bool folder_has_readers(int folder);

/*
 * The windows of a folder, oldest first, with each sample in exactly one. While it is open, the
 * daemon keeps those that it rolls up meanwhile, so close it when they have been read. Retention
 * may still delete any. A zeroed one can be closed.
 */
struct listing {
	DIR *folder;
	stored_files windows;
};

/* Does not log. */
int listing_open(const char *path, struct listing *ret);
void listing_close(struct listing *listing);
