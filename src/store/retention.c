/*
 * Snapshots have an eighth of the size to themselves, windows the rest, and each may use what the
 * other leaves. When windows near their limit, the oldest are rolled up: into hours and, once no
 * hour is left to make, into longer spans. Only then is any deleted for size.
 */
#include "store/retention.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/rollup.h"

/* Listing a week of windows is too dear to do each time, but people do delete files by hand. */
#define LISTING_INTERVAL (10 * MINUTE)
#define READERS_PATIENCE (10 * MINUTE)
#define RETRY_INTERVAL (10 * MINUTE)

/* Each of these divides a size. */
#define SNAPSHOT_SHARE 8
#define HEADROOM_SHARE 16 /* for the windows that come during a roll-up */
#define RECENT_SHARE 4	  /* is never rolled up */
#define GROWTH_SHARE 8	  /* by which a roll-up must grow, to be worth writing again early */

static const uint64_t tier_spans[ROLLUP_TIERS] = { HOUR, 6 * HOUR, DAY };

void keeper_release(struct keeper *keeper)
{
	for (enum stored_kind kind = 0; kind < STORED_KINDS; kind++)
		stored_files_release(&keeper->files[kind]);
}

/* A clock that has been set back ends every wait. */
static bool has_passed(uint64_t interval, uint64_t since, const struct circumstances *at)
{
	return at->now - since >= interval;
}

static bool is_late(const struct keeper *keeper)
{
	return clock_now() > keeper->deadline;
}

void keeper_note(struct keeper *keeper, const struct stored_file *file)
{
	stored_files *files = &keeper->files[file->kind];
	size_t later = files->count;

	for (; later && files->items[later - 1].time >= file->time; later--)
		if (files->items[later - 1].time == file->time &&
		    files->items[later - 1].last == file->last)
			return; /* a listing found it first */
	if (array_push(files, *file) < 0)
		keeper->listed_at = 0;
	else if (later + 1 < files->count)
		stored_sort(files);
}

static int list(struct keeper *keeper, const struct circumstances *at)
{
	CLEANUP(stored_files_release) stored_files all = { 0 };
	unsigned upheavals = keeper->archive->upheavals;
	int r = folder_list(keeper->archive->fd, &all);

	keeper_release(keeper);
	for (size_t i = 0; r == 0 && i < all.count; i++)
		if (stored_measure(keeper->archive->fd, &all.items[i]))
			r = array_push(&keeper->files[all.items[i].kind], all.items[i]);
	stored_sort(&keeper->files[STORED_WINDOW]); /* a link replaces nothing */
	keeper->listed_at = r < 0 ? 0 : at->now;
	keeper->upheavals = upheavals;
	return r < 0 ? log_error(r, "cannot list %s: %m", keeper->archive->path) : 0;
}

static uint64_t bytes_of(const struct stored_file *files, size_t count)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += files[i].size;
	return bytes;
}

static uint64_t held(const struct keeper *keeper, enum stored_kind kind)
{
	return bytes_of(keeper->files[kind].items, keeper->files[kind].count);
}

/* What a kind may take of `size`. */
static uint64_t allowance(const struct keeper *keeper, enum stored_kind kind, uint64_t size)
{
	uint64_t share = size / SNAPSHOT_SHARE;

	if (kind == STORED_WINDOW)
		return size - MIN(share, held(keeper, STORED_SNAPSHOT));
	return size - MIN(size - share, held(keeper, STORED_WINDOW));
}

static void delete_first(struct keeper *keeper, stored_files *files, size_t count)
{
	size_t gone = 0;

	while (gone < count && !is_late(keeper))
		archive_delete(keeper->archive, &files->items[gone++]);
	if (!gone)
		return;
	files->count -= gone;
	memmove(files->items, files->items + gone, files->count * sizeof(*files->items));
	if (files->count && files->items[0].replaced)
		stored_sort(files); /* its roll-up has gone */
}

static void trim(struct keeper *keeper, enum stored_kind kind, uint64_t size)
{
	stored_files *files = &keeper->files[kind];
	uint64_t bytes = held(keeper, kind), allowed = allowance(keeper, kind, size);
	size_t count = 0;

	while (bytes > allowed && count + 1 < files->count)
		bytes -= files->items[count++].size;
	delete_first(keeper, files, count);
}

/* The newest window stays, however old. */
static void expire(struct keeper *keeper, enum stored_kind kind, const struct circumstances *at)
{
	stored_files *files = &keeper->files[kind];
	uint64_t oldest = at->now - MIN(at->now, at->limits.time);
	size_t count = 0;

	while (count + (kind == STORED_WINDOW) < files->count &&
	       stored_latest(&files->items[count]) < oldest)
		count++;
	delete_first(keeper, files, count);
}

/* Returns false if they must stay for now. */
static bool delete_replaced(struct keeper *keeper, const struct circumstances *at)
{
	stored_files *windows = &keeper->files[STORED_WINDOW];
	size_t kept = 0;

	while (kept < windows->count && !windows->items[kept].replaced)
		kept++;
	if (kept < windows->count && folder_has_readers(keeper->archive->fd)) {
		keeper->readers_since = keeper->readers_since ?: at->now;
		if (!has_passed(READERS_PATIENCE, keeper->readers_since, at))
			return false;
	}
	keeper->readers_since = 0;
	if (kept < windows->count)
		fsync(keeper->archive->fd); /* or a power cut could undo the rename alone */
	for (size_t i = kept; i < windows->count; i++)
		if (windows->items[i].replaced)
			archive_delete(keeper->archive, &windows->items[i]);
		else
			windows->items[kept++] = windows->items[i];
	windows->count = kept;
	return true;
}

/* How many of the oldest windows may be rolled up. Never all. */
static size_t count_mergeable(const stored_files *windows, uint64_t allowed, uint64_t unsent_from)
{
	size_t count = windows->count;

	for (uint64_t recent = 0; count && recent <= allowed / RECENT_SHARE;)
		recent += windows->items[--count].size;
	while (count && stored_latest(&windows->items[count - 1]) >= unsent_from)
		count--;
	return count;
}

struct run {
	const struct stored_file *first;
	size_t count;
};

/* The oldest windows that lie between the same two marks of a tier. */
static struct run find_run(const struct keeper *keeper, size_t tier, size_t mergeable)
{
	const struct stored_file *windows = keeper->files[STORED_WINDOW].items;
	uint64_t span = tier_spans[tier];

	for (size_t start = 0, end; start < mergeable; start = end) {
		uint64_t mark = (windows[start].time / span + 1) * span;

		end = start + 1;
		if (windows[start].time < keeper->settled[tier])
			continue;
		while (end < mergeable && windows[end].time < mark)
			end++;

		bool is_whole = windows[end].time >= mark;
		bool has_grown = bytes_of(windows + start + 1, end - start - 1) >=
				 windows[start].size / GROWTH_SHARE;

		if (end - start > 1 && (is_whole || (tier == 0 && has_grown)))
			return (struct run){ windows + start, end - start };
	}
	return (struct run){ 0 };
}

static void merge_run(struct keeper *keeper, size_t tier, struct run run,
		      const struct circumstances *at)
{
	struct stored_file rollup;
	int merged =
		rollup_write(keeper->archive, run.first, run.count, &keeper->deadline, &rollup);

	if (merged == -ESTALE && keeper->listed_at != at->now) {
		keeper->listed_at = 0;
	} else if (merged == -ESTALE) {
		keeper->settled[tier] = run.first[run.count].time;
	} else if (merged < 0 && merged != -ECANCELED) {
		keeper->failed_at = at->now;
		log_warning(merged, "cannot merge old windows in %s: %m", keeper->archive->path);
	}
	if (merged >= 0 && (size_t)merged < run.count)
		keeper->settled[tier] = run.first[0].time + 1;
	if (merged >= 2)
		keeper_note(keeper, &rollup);
}

/* Returns whether there was any to try. */
static bool roll_up(struct keeper *keeper, uint64_t size, const struct circumstances *at)
{
	uint64_t allowed = allowance(keeper, STORED_WINDOW, size);

	if (held(keeper, STORED_WINDOW) <= allowed - allowed / HEADROOM_SHARE ||
	    !has_passed(RETRY_INTERVAL, keeper->failed_at, at))
		return false;

	size_t mergeable = count_mergeable(&keeper->files[STORED_WINDOW], allowed, at->unsent_from);

	for (size_t tier = 0; tier < ROLLUP_TIERS; tier++) {
		struct run run = find_run(keeper, tier, mergeable);

		if (run.count) {
			merge_run(keeper, tier, run, at);
			return true;
		}
	}
	return false;
}

/* What the files may take, and leave enough of the disk free. */
static uint64_t room_on_disk(const struct keeper *keeper, const struct circumstances *at)
{
	uint64_t ours = held(keeper, STORED_WINDOW) + held(keeper, STORED_SNAPSHOT);
	uint64_t usable = ours + MIN(at->free_bytes, UINT64_MAX - ours);

	return MAX(usable - MIN(usable, at->limits.keep_free), RETENTION_FLOOR);
}

bool keeper_step(struct keeper *keeper, const struct circumstances *at)
{
	bool is_stale = has_passed(LISTING_INTERVAL, keeper->listed_at, at) ||
			keeper->upheavals != keeper->archive->upheavals;

	if (is_late(keeper) || (is_stale && list(keeper, at) < 0))
		return false;

	uint64_t room = room_on_disk(keeper, at), size = at->limits.size;
	bool is_clear = delete_replaced(keeper, at);

	for (enum stored_kind kind = 0; kind < STORED_KINDS; kind++) {
		expire(keeper, kind, at);
		trim(keeper, kind, room);
	}
	trim(keeper, STORED_SNAPSHOT, size);
	if (!is_clear)
		return false;
	/* The floor holds the time when the disk filled, which is wanted in detail. */
	if (roll_up(keeper, room > RETENTION_FLOOR ? MIN(size, room) : size, at))
		return true;
	trim(keeper, STORED_WINDOW, size);
	return false;
}
