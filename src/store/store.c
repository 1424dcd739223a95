#include "store/store.h"

#include <string.h>

#include "base/chores.h"
#include "base/log.h"
#include "base/timer.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "profile/stored.h"

/* Of the profiles of a kind that wait for a stalled disk. One is always let in, whatever its size.
 */
#define MAX_WAITING_BYTES (16 * MIB)
#define TIDY_INTERVAL (10 * MINUTE) /* when nothing is written */
#define TIDY_AT_EXIT SECOND

/* The way of one kind of file to the disk. */
struct lane {
	struct chores *chores;
	size_t waiting_bytes;
	struct buffer packed; /* the thread's: the file so far, in gzip */
};

/* A step of retention. */
struct tidying {
	struct chore chore;
	struct circumstances at;
	stored_files added;
	bool has_more;
};

struct store {
	struct archive archive;
	struct lane lanes[STORED_KINDS];
	struct store_stats stats;

	struct chore part; /* of a snapshot */
	struct buffer part_encoded;
	bool has_part;

	struct retention retention;
	uint64_t unsent_from;
	stored_files added; /* since the last step began */
	struct timer timer;
	struct chores *tidier;
	struct tidying tidying;
	bool is_tidying;
	struct keeper keeper; /* the tidier's */
};

/* A profile on its way to the disk. */
struct writing {
	struct chore chore;
	struct store *store;
	struct stored_file file;
	struct buffer encoded;
	uint64_t samples;
	int result;
	store_handler *done;
	void *context;
};

DEFINE_CLEANUP(struct store *, store_free)

static void take_step(struct chore *chore)
{
	struct store *store = CONTAINER_OF(chore, struct store, tidying.chore);
	struct tidying *tidying = &store->tidying;

	for (size_t i = 0; i < tidying->added.count; i++)
		keeper_note(&store->keeper, &tidying->added.items[i]);
	tidying->at.free_bytes = archive_free_space(&store->archive);
	if (tidying->at.free_bytes > RETENTION_FLOOR)
		archive_drop_spare(&store->archive);
	tidying->has_more = keeper_step(&store->keeper, &tidying->at);
}

static void on_step_taken(struct chore *chore);

static void tidy(void *context)
{
	struct store *store = context;

	timer_set(&store->timer, clock_now() + TIDY_INTERVAL);
	if (store->is_tidying)
		return;
	store->tidying = (struct tidying){
		{ .work = take_step, .done = on_step_taken },
		{ store->retention, clock_read(CLOCK_REALTIME), store->unsent_from },
		store->added,
	};
	store->added = (stored_files){ 0 };
	store->is_tidying = true;
	chores_add(store->tidier, &store->tidying.chore);
}

static void on_step_taken(struct chore *chore)
{
	struct store *store = CONTAINER_OF(chore, struct store, tidying.chore);

	store->is_tidying = false;
	stored_files_release(&store->tidying.added);
	if (store->tidying.has_more || store->added.count)
		tidy(store);
}

int store_open(sd_event *loop, const char *path, const struct retention *retention,
	       struct store **ret)
{
	CLEANUP(store_freep) struct store *store = malloc(sizeof(*store));

	if (!store)
		return log_error(-ENOMEM, "cannot open %s: %m", path);
	*store = (struct store){ .retention = *retention, .keeper = { &store->archive, NEVER } };

	int r = archive_open(&store->archive, path);

	if (r < 0)
		return r;
	r = timer_init(&store->timer, loop, tidy, store);
	for (enum stored_kind kind = 0; r >= 0 && kind < STORED_KINDS; kind++)
		r = chores_new(loop, &store->lanes[kind].chores);
	r = r < 0 ? r : chores_new(loop, &store->tidier);
	if (r < 0)
		return log_error(r, "cannot start the threads that write to %s: %m", path);
	timer_set(&store->timer, 0);
	*ret = TAKE(store);
	return 0;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	for (enum stored_kind kind = 0; kind < STORED_KINDS; kind++) {
		chores_free(store->lanes[kind].chores);
		buffer_release(&store->lanes[kind].packed);
	}
	store->keeper.deadline = clock_now() + TIDY_AT_EXIT;
	chores_free(store->tidier);
	timer_release(&store->timer);
	keeper_release(&store->keeper);
	stored_files_release(&store->added);
	archive_close(&store->archive);
	free(store);
}

void store_set_retention(struct store *store, const struct retention *retention)
{
	store->retention = *retention;
}

void store_set_unsent(struct store *store, uint64_t wall_time)
{
	store->unsent_from = wall_time;
}

struct store_stats store_stats(const struct store *store)
{
	return store->stats;
}

/* Members of gzip that are joined end to end read as one. */
static void pack(struct lane *lane, const struct buffer *encoded)
{
	if (encoded->failed || gzip_append(encoded->data, encoded->size, &lane->packed) < 0)
		lane->packed.failed = true;
}

static void pack_part(struct chore *chore)
{
	struct store *store = CONTAINER_OF(chore, struct store, part);

	pack(&store->lanes[STORED_SNAPSHOT], &store->part_encoded);
}

static void on_part_packed(struct chore *chore)
{
	struct store *store = CONTAINER_OF(chore, struct store, part);

	buffer_release(&store->part_encoded);
	store->has_part = false;
}

bool store_take_part(struct store *store, struct profile *snapshot)
{
	if (store->has_part)
		return false;
	if (pprof_encode_part(snapshot, &store->part_encoded) < 0)
		store->part_encoded.failed = true;
	store->has_part = true;
	store->part = (struct chore){ .work = pack_part, .done = on_part_packed };
	chores_add(store->lanes[STORED_SNAPSHOT].chores, &store->part);
	return true;
}

static void write_file(struct chore *chore)
{
	struct writing *writing = CONTAINER_OF(chore, struct writing, chore);
	struct lane *lane = &writing->store->lanes[writing->file.kind];

	pack(lane, &writing->encoded);
	writing->result = lane->packed.failed ? -ENOMEM
					      : archive_add(&writing->store->archive,
							    &writing->file, &lane->packed);
	buffer_release(&lane->packed);
}

static void conclude(struct writing *writing)
{
	struct store *store = writing->store;
	char name[STORED_NAME_SIZE];

	buffer_release(&writing->encoded);
	if (writing->result == 0) {
		store->stats.windows_written += writing->file.kind == STORED_WINDOW;
		(void)array_push(&store->added, writing->file); /* or the next listing finds it */
		writing->done(writing->context, &writing->file);
		tidy(store);
		return;
	}
	stored_name(&writing->file, name);
	(void)log_error(writing->result, "cannot write %s/%s: %s; that profile is lost",
			store->archive.path, name,
			writing->result == -ENOBUFS ? "the disk has stalled"
						    : strerror(-writing->result));
	if (writing->file.kind == STORED_WINDOW) {
		store->stats.windows_dropped++;
		store->stats.samples_dropped += writing->samples;
	}
	writing->done(writing->context, NULL);
}

static void on_written(struct chore *chore)
{
	CLEANUP(freep) struct writing *writing = CONTAINER_OF(chore, struct writing, chore);

	writing->store->lanes[writing->file.kind].waiting_bytes -= writing->encoded.size;
	conclude(writing);
}

/* Even a profile that could not be made is queued, since its parts must be cleared away. */
static int enqueue(struct lane *lane, const struct writing *writing, const struct profile *profile)
{
	if (lane->waiting_bytes >= MAX_WAITING_BYTES)
		return -ENOBUFS;

	struct writing *queued = malloc(sizeof(*queued));

	if (!queued)
		return -ENOMEM;
	*queued = *writing;
	if (!profile || pprof_encode(profile, &queued->encoded) < 0)
		queued->encoded.failed = true;
	lane->waiting_bytes += queued->encoded.size;
	chores_add(lane->chores, &queued->chore);
	return 0;
}

void store_write(struct store *store, enum stored_kind kind, uint64_t wall_time,
		 const struct profile *profile, store_handler *done, void *context)
{
	struct writing writing = {
		.chore = { .work = write_file, .done = on_written },
		.store = store,
		.file = { kind, wall_time / MILLISECOND * MILLISECOND },
		.samples = profile ? profile->totals[profile_count_type(profile)] : 0,
		.done = done,
		.context = context,
	};

	writing.result = enqueue(&store->lanes[kind], &writing, profile);
	if (writing.result < 0)
		conclude(&writing);
}
