#include <setjmp.h>
#include <stdarg.h>

#include <fcntl.h>
#include <ftw.h>
#include <string.h>

#include "base/clock.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "profile/stored.h"
#include "store/retention.h"

#include <cmocka.h>

#define MIDNIGHT (20000 * DAY)
#define WINDOW (10 * MINUTE)
#define SAMPLES 7 /* in each */

static char path[32];
static struct archive archive;
static struct keeper keeper;
static struct circumstances at;

static int set_up(UNUSED void **state)
{
	snprintf(path, sizeof(path), "/tmp/retention_test.XXXXXX");
	keeper = (struct keeper){ &archive, NEVER };
	at = (struct circumstances){ { GIB, 7 * DAY }, MIDNIGHT + 2 * DAY, NEVER, GIB };
	return mkdtemp(path) ? archive_open(&archive, path) : -1;
}

static int remove_one(const char *name, UNUSED const struct stat *status, UNUSED int type,
		      UNUSED struct FTW *place)
{
	return remove(name);
}

static int tear_down(UNUSED void **state)
{
	keeper_release(&keeper);
	archive_close(&archive);
	return nftw(path, remove_one, 2, FTW_DEPTH | FTW_PHYS);
}

static struct stored_file add_window(uint64_t start)
{
	CLEANUP(profile_freep) struct profile *profile = NULL;
	CLEANUP(buffer_release) struct buffer plain = { 0 };
	CLEANUP(buffer_release) struct buffer packed = { 0 };
	struct profile_label labels[] = { { LABEL_PID, .number = (int64_t)(start / WINDOW) },
					  { LABEL_PROCESS, "app" } };
	struct stored_file file = { STORED_WINDOW, start };

	assert_int_equal(profile_new_cpu(MILLISECOND, &profile), 0);
	profile_set_time(profile, start, WINDOW);
	assert_int_equal(profile_add_sample(profile, &(uint32_t){ 0 }, 0, labels, 2,
					    (int64_t[]){ SAMPLES, SAMPLES * MILLISECOND }),
			 0);
	assert_int_equal(pprof_encode(profile, &plain), 0);
	assert_int_equal(gzip_append(plain.data, plain.size, &packed), 0);
	assert_int_equal(archive_add(&archive, &file, &packed), 0);
	keeper_note(&keeper, &file);
	return file;
}

/* Returns their size. */
static uint64_t add_windows(uint64_t start, size_t count)
{
	uint64_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += add_window(start + i * WINDOW).size;
	return size;
}

/* A file of holes, which is no profile. */
static struct stored_file add_blank(enum stored_kind kind, uint64_t time, uint64_t size)
{
	struct stored_file file = { kind, time, size };
	char name[STORED_NAME_SIZE];

	stored_name(&file, name);

	CLEANUP(closep) int fd = openat(archive.fd, name, O_WRONLY | O_CREAT, 0600);

	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	return file;
}

static bool exists(enum stored_kind kind, uint64_t time, uint64_t last)
{
	return stored_measure(archive.fd, &(struct stored_file){ kind, time, .last = last });
}

static void settle(void)
{
	for (int steps = 0; keeper_step(&keeper, &at); steps++)
		assert_in_range(steps, 0, 200);
}

/* Each file must be there, and have the time of the windows whose samples it has. */
static uint64_t windows_in(const struct listing *listing)
{
	uint64_t count = 0;

	for (size_t i = 0; i < listing->windows.count; i++) {
		const struct stored_file *file = &listing->windows.items[i];
		CLEANUP(profile_freep) struct profile *profile = NULL;
		CLEANUP(input_close) struct input input = { 0 };
		char name[STORED_NAME_SIZE], whole[sizeof(path) + sizeof(name)];
		const char *cause;

		stored_name(file, name);
		snprintf(whole, sizeof(whole), "%s/%s", path, name);
		assert_int_equal(input_open(&input, whole), 0);
		assert_int_equal(pprof_decode(input.bytes.data, input.bytes.size, &profile, &cause),
				 0);
		assert_int_equal(profile->totals[0], profile->duration / WINDOW * SAMPLES);
		assert_int_equal(profile_sample(profile, 0).label_count, file->last ? 1 : 2);
		if (file->last)
			assert_int_equal(profile->duration, file->last + WINDOW - file->time);
		count += profile->totals[0] / SAMPLES;
	}
	return count;
}

static uint64_t windows_held(void)
{
	CLEANUP(listing_close) struct listing listing = { 0 };

	assert_int_equal(listing_open(path, &listing), 0);
	return windows_in(&listing);
}

static void only_names_as_we_write_them_are_ours(UNUSED void **state)
{
	static const char *const others[] = {
		"cpu-20260102T030000.000Z.pb.gz.keep",
		"cpu-20260230T030000.000Z.pb.gz",
		"cpu-20260102T030000.0Z.pb.gz",
		"cpu-20260102T030000.000Z-mine.pb.gz",
		"cpu-20260102T030000.000Z-20260102T020000.000Z.pb.gz",
		"snapshot-20260102T030000.000Z-20260102T040000.000Z.pb.gz",
	};
	struct stored_file file;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(stored_parse(others[i], &file));
	assert_true(stored_parse("cpu-19700101T000001.002Z-19700102T000000.000Z.pb.gz", &file));
	assert_int_equal(file.time, 1002 * MILLISECOND);
	assert_int_equal(file.last, DAY);
}

static void files_expire_as_the_clock_passes(UNUSED void **state)
{
	add_windows(MIDNIGHT, 3);
	add_blank(STORED_SNAPSHOT, MIDNIGHT, 1);
	at.now = MIDNIGHT + 7 * DAY;
	settle();
	assert_int_equal(windows_held(), 3);
	at.now++;
	settle();
	assert_int_equal(windows_held(), 2);
	assert_false(exists(STORED_SNAPSHOT, MIDNIGHT, 0));
	at.now += DAY;
	settle();
	assert_int_equal(windows_held(), 1);
}

static void want_of_free_space_stops_at_the_floor(UNUSED void **state)
{
	for (uint64_t i = 0; i < 10; i++)
		add_blank(STORED_WINDOW, MIDNIGHT + i * WINDOW, RETENTION_FLOOR / 4);
	at.limits.keep_free = GIB;
	at.free_bytes = GIB - RETENTION_FLOOR / 2;
	keeper_step(&keeper, &at);
	assert_int_equal(keeper.files[STORED_WINDOW].count, 8);
	at.free_bytes = 0;
	settle();
	assert_false(exists(STORED_WINDOW, MIDNIGHT + 5 * WINDOW, 0));
	assert_true(exists(STORED_WINDOW, MIDNIGHT + 6 * WINDOW, 0));
}

static void snapshots_and_windows_leave_each_other_a_share(UNUSED void **state)
{
	for (uint64_t i = 0; i < 10; i++) {
		add_blank(STORED_WINDOW, MIDNIGHT + i * WINDOW, 100);
		add_blank(STORED_SNAPSHOT, MIDNIGHT + DAY + i * WINDOW, 50);
	}
	at.limits.size = 1500;
	settle();
	assert_int_equal(keeper.files[STORED_SNAPSHOT].count, 10);
	at.limits.size = 800;
	settle();
	assert_int_equal(keeper.files[STORED_WINDOW].count, 7);
	assert_int_equal(keeper.files[STORED_SNAPSHOT].count, 2);
}

static void oldest_windows_become_hours_and_then_longer(UNUSED void **state)
{
	uint64_t size = add_windows(MIDNIGHT, 72);

	at.limits.size = size * 9 / 10;
	settle();
	assert_true(exists(STORED_WINDOW, MIDNIGHT, MIDNIGHT + HOUR - WINDOW));
	assert_false(exists(STORED_WINDOW, MIDNIGHT, 0));
	assert_true(exists(STORED_WINDOW, MIDNIGHT + 4 * HOUR, 0));
	at.limits.size = size / 6;
	settle();
	assert_true(exists(STORED_WINDOW, MIDNIGHT, MIDNIGHT + 6 * HOUR - WINDOW));
	assert_int_equal(windows_held(), 72);
}

static void no_rollup_spans_a_gap_or_a_damaged_window(UNUSED void **state)
{
	uint64_t size = add_windows(MIDNIGHT, 2) + add_windows(MIDNIGHT + 3 * WINDOW, 5) +
			add_blank(STORED_WINDOW, MIDNIGHT + 8 * WINDOW, 9).size +
			add_windows(MIDNIGHT + 9 * WINDOW, 9);

	at.limits.size = size * 2 / 3;
	settle();
	assert_true(exists(STORED_WINDOW, MIDNIGHT, MIDNIGHT + WINDOW));
	assert_true(exists(STORED_WINDOW, MIDNIGHT + 8 * WINDOW, 0));
	archive_delete(&archive, &(struct stored_file){ STORED_WINDOW, MIDNIGHT + 8 * WINDOW });
	assert_int_equal(windows_held(), 16);
}

static void what_is_yet_to_be_uploaded_is_not_merged(UNUSED void **state)
{
	at.limits.size = add_windows(MIDNIGHT, 60);
	at.unsent_from = MIDNIGHT + 3 * WINDOW;
	settle();
	assert_true(exists(STORED_WINDOW, MIDNIGHT, MIDNIGHT + 2 * WINDOW));
	assert_int_equal(keeper.files[STORED_WINDOW].count, 58);
}

static void a_reader_keeps_its_windows_but_not_for_ever(UNUSED void **state)
{
	CLEANUP(listing_close) struct listing listing = { 0 };

	at.limits.size = add_windows(MIDNIGHT, 24) / 2;
	assert_int_equal(listing_open(path, &listing), 0);
	settle();
	assert_true(exists(STORED_WINDOW, MIDNIGHT, MIDNIGHT + HOUR - WINDOW));
	assert_int_equal(windows_in(&listing), 24);
	assert_int_equal(windows_held(), 24);
	at.now += HOUR;
	settle();
	assert_false(exists(STORED_WINDOW, MIDNIGHT, 0));
}

static void a_kill_amid_the_deletions_loses_and_doubles_nothing(UNUSED void **state)
{
	at.limits.size = add_windows(MIDNIGHT, 24);
	assert_true(keeper_step(&keeper, &at));
	for (uint64_t i = 0; i < 3; i++) {
		assert_int_equal(windows_held(), 24);
		archive_delete(&archive,
			       &(struct stored_file){ STORED_WINDOW, MIDNIGHT + i * WINDOW });
	}
	keeper_release(&keeper);
	keeper = (struct keeper){ &archive, NEVER };
	settle();
	assert_false(exists(STORED_WINDOW, MIDNIGHT + 4 * WINDOW, 0));
	assert_int_equal(windows_held(), 24);
}

static void a_clock_set_back_into_a_rollup_loses_no_window(UNUSED void **state)
{
	at.limits.size = add_windows(MIDNIGHT, 24);
	settle();
	assert_int_equal(add_window(MIDNIGHT + MINUTE).time, MIDNIGHT + 5 * WINDOW + MILLISECOND);
	settle();
	assert_int_equal(windows_held(), 25);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_names_as_we_write_them_are_ours),
		TEST(files_expire_as_the_clock_passes),
		TEST(want_of_free_space_stops_at_the_floor),
		TEST(snapshots_and_windows_leave_each_other_a_share),
		TEST(oldest_windows_become_hours_and_then_longer),
		TEST(no_rollup_spans_a_gap_or_a_damaged_window),
		TEST(what_is_yet_to_be_uploaded_is_not_merged),
		TEST(a_reader_keeps_its_windows_but_not_for_ever),
		TEST(a_kill_amid_the_deletions_loses_and_doubles_nothing),
		TEST(a_clock_set_back_into_a_rollup_loses_no_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
