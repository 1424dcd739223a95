#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>

#include "binary/symbol/part.h"
#include "host/cache/entries.h"
#include "host/cache/parts.h"

#include <cmocka.h>

#define PART_SIZE UINT64_C(64)
#define PARTS 3
#define FUNCTION_SIZE 16

static const struct digest names = { { 1 } };
static char path[] = BUILD_DIR "/parts-XXXXXX";
static int folder;

static void find(UNUSED void *context, uint64_t place, struct symbol_answer *ret)
{
	answer_with_name(ret, 0x400000 + place, NULL);
	ret->lines[ret->count++] = (struct symbol_line){ "f", .line = place / FUNCTION_SIZE };
}

static void put(struct digest key, struct reader value)
{
	assert_int_equal(entry_write(folder, &key, value, 64 * MIB), 0);
}

static int fill_cache(UNUSED void **state)
{
	assert_non_null(mkdtemp(path));
	folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (uint64_t start = 0; start < PARTS * PART_SIZE; start += PART_SIZE) {
		CLEANUP(buffer_release) struct buffer part = { 0 };

		assert_int_equal(
			part_compile(find, NULL, start, PART_SIZE, &part, &(uint32_t){ 0 }), 0);
		put(parts_key(&names, start), reader_of(part.data, part.size));
	}
	return 0;
}

static int remove_one(const char *name, UNUSED const struct stat *status, UNUSED int type,
		      UNUSED struct FTW *position)
{
	return remove(name);
}

static int remove_cache(UNUSED void **state)
{
	close(folder);
	return nftw(path, remove_one, 2, FTW_DEPTH);
}

/* Checks that each place has its answer, if the cache has its part. */
static enum parts_state read_places(const uint64_t *places, size_t count)
{
	CLEANUP(buffer_release) struct buffer out = { 0 };
	struct symbol_answer answer;
	struct part part = { 0 };

	parts_read(folder, &names, PART_SIZE, reader_of(places, count * sizeof(*places)), &out);

	struct reader reply = reader_of(out.data, out.size);
	enum parts_state found = reader_u32(&reply);

	for (size_t i = 0; i < count && places[i] < PARTS * PART_SIZE; i++) {
		assert_true(part_has(&part, places[i]) || part_read(&reply, &part));
		assert_true(part_has(&part, places[i]));
		part_find(&part, places[i], &answer);
		assert_int_equal(answer.address, 0x400000 + places[i]);
		assert_int_equal(answer.lines[0].line, places[i] / FUNCTION_SIZE);
	}
	assert_int_equal(reader_left(&reply), 0);
	return found;
}

#define READ(...)                                \
	read_places((uint64_t[]){ __VA_ARGS__ }, \
		    sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

static void few_places_and_many_are_answered_in_one_reply(UNUSED void **state)
{
	assert_int_equal(READ(0, 63, 64, 65, 66, 70, 80, 90, 100, 110, 127, 191), PARTS_FOUND);
}

static void a_missing_part_takes_the_mark_away(UNUSED void **state)
{
	put(parts_mark(&names), (struct reader){ 0 });
	assert_int_equal(READ(17), PARTS_WHOLE);
	assert_int_equal(READ(17, PARTS * PART_SIZE), PARTS_MISSING);
	assert_int_equal(READ(17), PARTS_FOUND);
}

static void so_does_any_trimming(UNUSED void **state)
{
	put(parts_mark(&names), (struct reader){ 0 });
	assert_int_equal(READ(17), PARTS_WHOLE);
	assert_int_equal(entry_write(folder, &names, reader_of("x", 1), 20 * KIB), 0);
	assert_int_not_equal(read_places(NULL, 0), PARTS_WHOLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(few_places_and_many_are_answered_in_one_reply),
		cmocka_unit_test(a_missing_part_takes_the_mark_away),
		cmocka_unit_test(so_does_any_trimming),
	};

	return cmocka_run_group_tests(tests, fill_cache, remove_cache);
}
